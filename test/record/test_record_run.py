"""Which run a record belongs to."""

from sim2real_ros.record.writer import record_run
from sim2real_ros.robot.layout import Layout
from sim2real_ros.wire.plain import ArrayEncoder


def record(run, name, size):
    encoder = ArrayEncoder(Layout({"run": 1, name: size}))
    encoder.values[0] = run
    return encoder.encode()


def test_records_of_one_length_and_two_layouts_each_give_their_own_run():
    first = record(3, "a", 2)
    second = record(4, "a" + "b" * 8, 1)  # eight more bytes of name, and one number fewer
    assert len(first) == len(second)
    assert [record_run(data) for data in (first, second, first)] == [3, 4, 3]
