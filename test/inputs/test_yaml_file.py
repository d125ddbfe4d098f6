import math

import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.yaml_file import parse_yaml, read_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("010", 10),
        ("1:30", "1:30"),
        ("'1e-3'", "1e-3"),
        ("-.inf", -math.inf),
        ("!degrees 180", math.pi),
        ("!!python/tuple [1, 2]", [1, 2]),
        ("!!python/object/apply:os.getcwd []", []),
        ("{a: &x {b: 1, c: 2}, d: {<<: *x, c: 3}}", {"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}),
    ],
)
def test_values_read_as_people_mean_them_and_tags_as_data(text, value):
    assert parse_yaml(text, "f.yaml") == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb: 2\na: 3\n", "line 3: the key 'a' repeats the one on line 1"),
        (b"a:\n\tb: 1\n", "Indent with spaces"),
        (b"a: 1\nb: caf\xe9\n", "line 2: is not UTF-8"),
        (b"a: !include b.yaml", "the tag !include is unknown"),
        (b"[" * 100_000, "nest"),
        (b"a: &a [*a]", "nests more than 40"),
        (b"#" * 3_000_000, "over the limit of 2 MB"),
        (
            b"0: &0 [x, x]\n" + b"".join(b"%d: &%d [*%d, *%d]\n" % (n + 1, n + 1, n, n) for n in range(30)),
            "more than 200000 values",
        ),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "f.yaml").write_bytes(content)
    with pytest.raises(InputError, match=rf"f\.yaml: .*{message}"):
        read_yaml(tmp_path / "f.yaml")
