"""Changes of a known size are named, and nothing else is."""

import math

import numpy as np
import pytest
from support.images import steps_in_depth, tabletop

from benchmarks.visual_gap.changes import changed, changed_depths
from benchmarks.visual_gap.planted import UNKNOWN
from sim2real_ros.lab.visual_gap.differences import at_one_size, find_differences
from sim2real_ros.lab.visual_gap.framing import Lens
from sim2real_ros.logs.images import open_images

FIRST = tabletop(8, 1)
SECOND = tabletop(7, 2)


def compare(simulated, real, lenses=(UNKNOWN, UNKNOWN)):
    return find_differences(at_one_size(simulated, real), *lenses)


def named(found):
    return {name for name, difference in found.items() if difference.verdict == "differs"}


def test_other_pictures_of_the_same_scene_are_the_same_in_every_way():
    assert {difference.verdict for difference in compare(FIRST, SECOND).values()} == {"same"}


@pytest.mark.parametrize(
    ("change", "name", "measure", "words"),
    [
        ({"gain": 0.5}, "exposure", "gain", ("darker", "brighter")),
        ({"gain": 1.6}, "exposure", "gain", ("brighter", "darker")),
        ({"red": 1.25}, "color", "red", ("more red", "less red")),
        ({"saturation": 0.5}, "color", "saturation", ("less saturated", "more saturated")),
        ({"sigma": 1.5}, "blur", "sigma", ("blurrier", "sharper")),
        ({"deviation": 12}, "noise", "added", ("noisier", "less noisy")),
        ({"zoom": 1.25}, "field_of_view", "zoom_down", ("narrower", "wider")),
    ],
)
def test_one_change_is_named_alone_with_its_size_and_direction(change, name, measure, words):
    (amount,) = change.values()
    found = compare(FIRST, changed(SECOND, **change))
    swapped = compare(changed(SECOND, **change), FIRST)
    assert named(found) == named(swapped) == {name}
    assert found[name].measures[measure].value == pytest.approx(amount, rel=0.1)
    assert found[name].text.startswith(words[0])
    assert swapped[name].text.startswith(words[1])


@pytest.mark.parametrize(
    ("change", "name"),
    [({"gain": 0.4}, "exposure"), ({"sigma": 1.5}, "blur"), ({"zoom": 1.35}, "field_of_view")],
)
def test_darkening_blurring_or_enlarging_a_noisy_camera_is_not_taken_for_less_noise(change, name):
    real = changed(changed(SECOND, deviation=8, seed=1), **change)
    assert named(compare(changed(FIRST, deviation=8), real)) == {name}


def test_a_darker_camera_with_the_same_noise_is_not_taken_for_a_noisier_one():
    assert named(compare(changed(FIRST, deviation=6), changed(SECOND, gain=0.5, deviation=6, seed=1))) == {
        "exposure"
    }


def test_lifted_shadows_are_exposure_and_a_grey_camera_is_colour():
    assert named(compare(FIRST, [pixels + 40 for pixels in SECOND])) == {"exposure"}
    found = compare(FIRST, changed(SECOND, saturation=0))
    assert named(found) == {"color"}
    assert found["color"].text.startswith("less saturated (×0.0")


def test_black_pictures_are_darker_and_nothing_else_can_be_told():
    found = compare(FIRST, changed(SECOND, gain=0))
    assert found.pop("exposure").text.startswith("darker (a mean level of 0 ")
    assert {difference.verdict for difference in found.values()} == {"cannot tell"}


def test_five_changes_at_once_are_all_found_in_other_real_photographs(data):
    images = open_images(data.parent / "images/domrand/real")
    first, second = ([each.pixels for each in images.pictures(range(start, 34, 4))] for start in (0, 1))
    assert not named(compare(first, second))
    found = compare(first, changed(second, zoom=1.2, sigma=2, gain=0.6, blue=0.8, deviation=8))
    measures = {"exposure": "gain", "color": "blue", "noise": "added", "field_of_view": "zoom_across"}
    assert named(found) == set(found)
    assert [found[name].measures[key].value for name, key in measures.items()] == pytest.approx(
        [0.6, 0.8, 8, 1.2], rel=0.1
    )
    assert found["blur"].measures["sigma"].value == pytest.approx(2, rel=0.1)


def test_the_same_scene_at_a_higher_resolution_does_not_differ():
    assert not named(compare(FIRST, tabletop(3, 3) + [each.repeat(2, 0).repeat(2, 1) for each in SECOND]))


def test_intrinsics_give_the_field_of_view_even_from_too_few_pictures():
    found = compare(FIRST[:4], changed(SECOND, gain=0.5), (Lens(90, 4 / 3), Lens(60, 4 / 3)))
    assert found.pop("field_of_view").measures["zoom_down"].value == pytest.approx(math.sqrt(3))
    assert {difference.text for difference in found.values()} == {"each set needs 5 different images"}


@pytest.mark.parametrize(
    "moved", [lambda pixels: np.roll(pixels, 20, axis=1), lambda pixels: pixels[::-1].copy()]
)
def test_pictures_from_another_place_say_nothing_of_the_field_of_view(moved):
    real = list(map(moved, changed(SECOND, zoom=1.2)))
    assert compare(FIRST, real)["field_of_view"].verdict == "cannot tell"


@pytest.mark.parametrize(
    ("change", "name", "measure"),
    [
        ({"ratio": 1000}, "range", "ratio"),
        ({"share": 0.2}, "holes", "share"),
        ({"sigma": 1.5}, "blur", "sigma"),
        ({"deviation": 0.01}, "noise", "added"),
    ],
)
def test_one_change_of_depth_is_named_alone(change, name, measure):
    found = compare(steps_in_depth(8, 1), changed_depths(steps_in_depth(8, 2), **change))
    assert named(found) == {name}
    assert found[name].measures[measure].value == pytest.approx(*change.values(), rel=0.1)
