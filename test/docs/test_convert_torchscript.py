"""The script in the page on TorchScript, as the page prints it."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch warns that TorchScript is deprecated
nn = torch.nn

PAGE = Path(__file__).parents[2] / "docs/how-to/convert-torchscript.md"
SIZE = 5


def actor(inputs=SIZE):
    return nn.Sequential(nn.Linear(inputs, 8), nn.ELU(), nn.Linear(8, 3))


class Normalizer(nn.Module):
    """It goes on learning unless it is put in evaluation mode."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.randn(1, SIZE))
        self.register_buffer("std", torch.rand(1, SIZE))

    def forward(self, x):
        if self.training:
            self.mean.add_(0.1 * (x - self.mean))
        return (x - self.mean) / (self.std + 0.01)


class Normalized(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor = actor()
        self.normalizer = Normalizer()

    def forward(self, x):
        return self.actor(self.normalizer(x))


class GymLstm(nn.Module):
    """Laid out as legged_gym's export."""

    def __init__(self):
        super().__init__()
        self.actor = actor(6)
        self.memory = nn.LSTM(SIZE, 6)
        self.register_buffer("hidden_state", torch.zeros(1, 1, 6))
        self.register_buffer("cell_state", torch.zeros(1, 1, 6))

    def forward(self, x):
        y, state = self.memory(x[None], (self.hidden_state, self.cell_state))
        self.hidden_state[:] = state[0]
        self.cell_state[:] = state[1]
        return self.actor(y[0])


class NormalizedLstm(GymLstm):
    def __init__(self):
        super().__init__()
        self.normalizer = Normalizer()

    def forward(self, x):
        y, state = self.memory(self.normalizer(x)[None], (self.hidden_state, self.cell_state))
        self.hidden_state[:] = state[0]
        self.cell_state[:] = state[1]
        return self.actor(y[0])


class IsaacGru(nn.Module):
    """Laid out as Isaac Lab's export, with two layers."""

    def __init__(self):
        super().__init__()
        self.actor = actor(6)
        self.rnn = nn.GRU(SIZE, 6, 2)
        self.register_buffer("hidden_state", torch.zeros(2, 1, 6))
        self.normalizer = Normalizer()

    def forward(self, x):
        y, state = self.rnn(self.normalizer(x)[None], self.hidden_state)
        self.hidden_state[:] = state
        return self.actor(y[0])


class Filtered(nn.Module):
    """It remembers its last observation, which the script cannot make an input."""

    def __init__(self):
        super().__init__()
        self.actor = actor()
        self.register_buffer("last", torch.zeros(1, SIZE))

    def forward(self, x):
        action = self.actor(x + self.last)
        self.last[:] = x
        return action


class Clipped(GymLstm):
    """It does something between its parts, which the script does not repeat."""

    def forward(self, x):
        y, state = self.memory(x.clamp(-2, 2)[None], (self.hidden_state, self.cell_state))
        self.hidden_state[:] = state[0]
        self.cell_state[:] = state[1]
        return self.actor(y[0])


@pytest.fixture
def convert(tmp_path, monkeypatch):
    (script,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "to_onnx.py").write_text(script)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["to_onnx.py", "policy.pt", str(SIZE), "policy.onnx"])
    torch.manual_seed(1)
    with torch.no_grad():
        yield lambda: runpy.run_path("to_onnx.py")


@pytest.mark.parametrize(
    ("make", "state"),
    [(actor, ""), (Normalized, ""), (GymLstm, "hc"), (NormalizedLstm, "hc"), (IsaacGru, "h")],
)
def test_the_export_follows_the_module_through_a_sequence(convert, make, state):
    module = make()
    torch.jit.script(module).save("policy.pt")
    convert()
    session = onnxruntime.InferenceSession("policy.onnx")
    assert [each.name for each in session.get_inputs()] == ["obs", *[f"{letter}_in" for letter in state]]
    assert [each.name for each in session.get_outputs()] == [
        "actions",
        *[f"{letter}_out" for letter in state],
    ]
    memory = {each.name: np.zeros(each.shape, "f") for each in session.get_inputs()[1:]}
    module.eval()
    for observation in np.random.default_rng(0).uniform(-3, 3, (20, 1, SIZE)).astype("f"):
        action, *after = session.run(None, {"obs": observation, **memory})
        memory = dict(zip(memory, after, strict=True))
        np.testing.assert_allclose(action, module(torch.from_numpy(observation)), atol=1e-4)


def test_a_state_that_was_saved_in_the_middle_of_a_run_is_emptied(convert, capsys):
    module = GymLstm()
    module(torch.ones(1, SIZE))
    torch.jit.script(module).save("policy.pt")
    convert()
    assert "Wrote policy.onnx" in capsys.readouterr().out


@pytest.mark.parametrize("make", [Filtered, Clipped])
def test_a_module_that_it_cannot_reproduce_leaves_no_file(convert, make):
    torch.jit.script(make()).save("policy.pt")
    with pytest.raises(SystemExit, match="differs from the original"):
        convert()
    assert not Path("policy.onnx").exists()


def test_a_checkpoint_is_named_as_one(convert):
    torch.save({"model_state_dict": actor().state_dict()}, "policy.pt")
    with pytest.raises(SystemExit, match="is not TorchScript"):
        convert()
