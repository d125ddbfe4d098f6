import itertools

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from sim2real_ros.lab.figures.page import new_fixed_plot


@pytest.mark.parametrize(("panels", "columns"), [(1, 1), (5, 2), (7, 3)])
def test_fixed_margins_leave_room_for_titles_and_the_widest_tick_labels(panels, columns):
    figure, axes = new_fixed_plot(panels, columns, 2.0, "time (s)")
    for panel in axes:
        panel.plot([0, 100], [-0.000175, 0])
        panel.set_yticks([-0.000175, 0], ["−0.000175", "0.000000"])
        panel.set_title("FL_calf_joint: position", loc="left")
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [part.get_tightbbox(renderer) for part in (*axes, *figure.texts)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
