"""A model's session is used again only where that cannot change a result."""

import os

import numpy as np
import pytest
from support.policies import linear, save_model

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.policy.network import InferenceSettings, open_session


def session_of(path, **settings):
    return open_session(path, InferenceSettings(**settings), Where(path))


def action_of(path):
    (action,) = session_of(path).run(None, {"obs": np.ones((1, 1), dtype=np.float32)})
    return action.item()


def test_an_unchanged_file_is_opened_once_unless_it_needs_threads(tmp_path):
    path = linear(tmp_path / "policy.onnx", [[2]])
    assert session_of(path) is session_of(path)
    assert session_of(path, threads=2) is not session_of(path)


def test_a_rewritten_file_is_read_again_even_with_the_same_size_and_time(tmp_path):
    path = linear(tmp_path / "policy.onnx", [[2]])
    before = path.stat()
    assert action_of(path) == 2
    linear(path, [[3]])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert action_of(path) == 3


def test_changed_external_weights_are_read_again(tmp_path):
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    path = linear(tmp_path / "policy.onnx", [[2]], **options)
    assert action_of(path) == 2
    (tmp_path / "weights").unlink()
    linear(path, [[3]], **options)
    assert action_of(path) == 3


def test_a_model_that_draws_numbers_begins_its_draws_anew(tmp_path):
    nodes = [("RandomNormalLike", "obs", "actions", {"seed": 1.0})]
    path = save_model(tmp_path / "policy.onnx", nodes, {"obs": [1, 1]}, {"actions": [1, 1]})
    assert action_of(path) == action_of(path)


def test_a_file_that_has_gone_is_an_error(tmp_path):
    path = linear(tmp_path / "policy.onnx", [[2]])
    session_of(path)
    path.unlink()
    with pytest.raises(InputError, match=r"policy\.onnx"):
        session_of(path)
