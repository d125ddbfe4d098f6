"""Judge a guess by what the networks make of it, where the samples hold no image input."""

from __future__ import annotations

import numpy as np

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.lab.checking.cameras.guess import Fit, Guess
from sim2real_ros.lab.checking.mismatch import NETWORK_TOLERANCE
from sim2real_ros.lab.checking.sample_playback import Playback
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples


def use_cameras(runner: PolicyRunner, contract: PolicySettings) -> None:
    """Have a runner follow the cameras of `contract`, which give its networks as many values as its own."""
    for name, settings in contract.cameras.items():
        runner.inputs.cameras[name] = CameraFeed(settings)
    for network in (runner.network, *runner.stage_networks.values()):
        for image in network.images.values():
            image.use(contract.cameras)


def seeing_terms(settings: PolicySettings) -> list[int]:
    """Return the indices of the policy's terms whose values depend on a camera."""
    stages: set[str] = set()
    for name, stage in settings.stages.items():
        reads = (term.term == "image" or term.params.get("stage") in stages for term in stage.observations)
        if stage.images or any(reads):
            stages.add(name)
    terms = enumerate(settings.observations)
    return [index for index, term in terms if term.term == "image" or term.params.get("stage") in stages]


class RecordedOutputs:
    """The actions, and the stages' outputs in the observation, as evidence on the cameras `names`."""

    def __init__(
        self, names: tuple[str, ...], runner: PolicyRunner, settings: PolicySettings, samples: Samples
    ) -> None:
        self.names = names
        self.judged_by = "the actions" if settings.images else "the observation"
        self._runner = runner
        self._settings = settings
        self._samples = samples
        terms = seeing_terms(settings)
        entries = runner.builder.entries
        newest = {term: min(entry.lag for entry in entries if entry.term == term) for term in terms}
        self._columns = [
            column for column, entry in enumerate(entries) if newest.get(entry.term) == entry.lag
        ]

    def begin(self, guess: Guess) -> Fit:
        """Judge the contract's own guess."""
        return self.judge(guess)

    def judge(self, guess: Guess) -> Fit:
        """Play the samples up to the first row that disagrees. A guess that gets further has more promise."""
        contract = guess.contract(self._settings)
        use_cameras(self._runner, contract)
        playback = Playback(self._runner, contract, guess.samples(self._samples))
        squares = []
        largest = 0.0
        agrees = True
        for ours, theirs in playback.outputs(self._columns):
            difference = np.nan_to_num(np.abs(ours - theirs), nan=1e30, posinf=1e30)
            shares = difference / (NETWORK_TOLERANCE * (1 + np.abs(theirs)))
            squares.append(np.mean(shares**2))
            largest = max(largest, float(difference.max()))
            if shares.max() > 1:
                agrees = False
                break
        error = float(np.sqrt(np.mean(squares)))
        return Fit(agrees, error, error / len(squares), largest)
