"""Named parts of one flat array, so that a whole record is copied, sent or logged in one go."""

from __future__ import annotations

from collections.abc import Mapping

from sim2real_ros.robot.quantities import Array


class Layout:
    """The size and slice of each named part of a flat array, in the order given."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = dict(sizes)
        self.slices: dict[str, slice] = {}
        self.size = 0
        for name, size in sizes.items():
            self.slices[name] = slice(self.size, self.size + size)
            self.size += size

    def split(self, values: Array) -> dict[str, Array]:
        """Return a view of each part of the last axis, by name."""
        return {name: values[..., part] for name, part in self.slices.items()}
