"""All the cameras of a simulated robot."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor

from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.sim.cameras.camera import SimulatedCamera, SimulatedFrame
from sim2real_ros.sim.cameras.faults import InjectedFault
from sim2real_ros.sim.cameras.imager import Imager
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.flaws import Flaw

_FOV_TOLERANCE = 1.0  # degrees
_ROUNDING = 1e-9  # s


class SimulatedCameras:
    """The cameras that a deployment's policies read. There may be none. Call `read` once a tick."""

    def __init__(
        self, plans: Sequence[CameraPlan], imagers: Sequence[Imager], period: float, seed: int
    ) -> None:
        """`period` is the time between two ticks, in s."""
        self.imagers = imagers
        self._period = period
        imager_of = {name: imager for imager in imagers for name in imager.lenses}
        self.by_name = {plan.name: SimulatedCamera(plan, imager_of[plan.name], seed) for plan in plans}

    @property
    def warm_up(self) -> float:
        """Return how long it takes, after a reset, for a frame of each camera to arrive, in s."""
        return max((camera.flaws.latency + self._period for camera in self.by_name.values()), default=0.0)

    @property
    def show_the_present(self) -> bool:
        """Return whether each camera that sends anything has sent a frame since the last reset."""
        return all(camera.has_sent or camera.fault == "silent" for camera in self.by_name.values())

    def renew(self, seed: int) -> None:
        """Make each camera as new, for a simulator whose clock begins again."""
        for camera in self.by_name.values():
            camera.renew(seed)

    def reset(self, now: float) -> None:
        """Begin each camera's frames anew, for a robot that has been put at its start. Faults stay."""
        for camera in self.by_name.values():
            camera.reset(now)

    def set_fault(self, name: str | None, fault: InjectedFault) -> None:
        """Make the camera `name`, or with None every camera, fail in this way from its next exposure on."""
        if name is not None and name not in self.by_name:
            raise InputError(f"No camera '{name}' is simulated. {suggest(name, self.by_name)}")
        for each, camera in self.by_name.items():
            if name in (None, each):
                camera.fault = fault

    def read(self, now: float, stamp: float, worker: Executor | None = None) -> list[SimulatedFrame]:
        """Return the frames that arrive at the simulated time `now`. Those exposed now will carry `stamp`.

        With a `worker` of one thread, it does not wait for a picture, so the frames' timing is not repeatable.
        """
        return [frame for camera in self.by_name.values() for frame in camera.read(now, stamp, worker)]

    def too_late(self) -> list[str]:
        """Return a sentence for each camera whose frames pass their timeout before the next one comes.

        A run may not show it, since a simulated camera keeps in step with the policy and a real one drifts.
        """
        sentences = []
        for name, camera in self.by_name.items():
            contract = camera.plan.contract
            oldest = camera.flaws.latency + 1 / contract.rate
            if oldest > contract.max_age + _ROUNDING:
                sentences.append(
                    f"The camera {name} is too late: a frame is {oldest:.3g} s old when the next one comes, "
                    f"over its timeout of {contract.max_age:g} s."
                )
        return sentences

    def flaws(self) -> list[Flaw]:
        """Return how the cameras differ from those that the policy's contract describes."""
        flaws = [flaw for imager in self.imagers for flaw in imager.flaws()]
        flaws += map(Flaw, self.too_late())
        for name, camera in self.by_name.items():
            contract = camera.plan.contract
            if contract.rate * self._period > 1 + 1e-6:
                rates = f"{1 / self._period:g} Hz and not {contract.rate:g} Hz"
                flaws.append(
                    Flaw(f"The camera {name} is simulated at {rates}. Lower simulation.state_period.")
                )
            simulated = camera.lens.vertical_fov
            if (
                simulated
                and contract.vertical_fov
                and abs(simulated - contract.vertical_fov) > _FOV_TOLERANCE
            ):
                flaws.append(
                    Flaw(
                        f"The simulated camera {name} has a vertical field of view of {simulated:.1f}°, "
                        f"and the policy was trained with {contract.vertical_fov:g}°."
                    )
                )
        return flaws

    def close(self) -> None:
        """End whatever makes the pictures."""
        for imager in self.imagers:
            imager.close()
