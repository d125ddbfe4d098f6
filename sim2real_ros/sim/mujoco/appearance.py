"""Randomize how a scene looks: its lights, colours and textures. The physics stays as it is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.patterns import SIDE, random_pattern

Share = Annotated[float, Range(0, 1)]
Factor = Annotated[float, Range(0, 10)]
_PATTERNS = 48  # of each kind
_SOLID = "#solid pattern"
_FLAT = "#flat pattern"  # a plane cannot wear a cube's texture
_LAMP = "#lamp"
_LAMPS = 2
_MOST_LIGHTS = 7  # OpenGL has eight, and the headlight is one
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)  # MuJoCo shows the material's colour in its place
_LIGHT_PARTS = ("ambient", "diffuse", "specular")


@dataclass(frozen=True)
class AppearanceRanges:
    """How far a scene's look may stray from its file. The defaults change nothing."""

    light: tuple[Factor, Factor] = (1.0, 1.0)  # the least and greatest factor on each light's strength
    light_tint: Share = 0.0  # the most that a light loses of each of red, green and blue
    light_direction: Annotated[float, Range(0, math.pi)] = 0.0  # rad that each light may turn
    lamps: Share = 0.0  # the greatest strength of two added lights, which shine from anywhere above
    color: Share = 0.0  # the most that a colour moves towards a random one
    texture: Share = 0.0  # the chance that a shape wears a random pattern
    keep: tuple[str, ...] = ()  # geoms, and bodies with all below them, that keep their look
    kept_color: Share = 0.0  # what `color` is for those

    def validate(self, where: Where) -> None:
        """Require the factors on light in order."""
        if self.light[0] > self.light[1]:
            raise (where / "light").error("its low end must not be above its high end")


def prepare_appearance(spec: Any) -> None:
    """Add the patterns and the lamps to a spec. They show only once `Appearance.draw` uses them.

    The patterns are in the model from the start, so that no draw has to upload a texture to OpenGL.
    """
    rng = np.random.default_rng(0)
    kinds = {_SOLID: mujoco.mjtTexture.mjTEXTURE_CUBE, _FLAT: mujoco.mjtTexture.mjTEXTURE_2D}
    for prefix, kind in kinds.items():
        for index in range(_PATTERNS):
            name = f"{prefix} {index}"
            texture = spec.add_texture(name=name, type=kind, width=SIDE, height=SIDE, nchannel=3)
            texture.data = random_pattern(rng).tobytes()
            material = spec.add_material(name=name, texuniform=prefix == _FLAT)
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
            material.specular = rng.uniform(0, 0.5)
            material.shininess = rng.uniform(0, 1)
    for index in range(min(_LAMPS, _MOST_LIGHTS - len(spec.lights))):
        lamp = spec.worldbody.add_light(name=f"{_LAMP} {index}", active=False, castshadow=False)
        lamp.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL


class Appearance:
    """Rewrites the look of a compiled model, always starting from the one that it had at first."""

    def __init__(self, model: Any, ranges: AppearanceRanges, where: Where | None = None) -> None:
        """The model's spec must have been through `prepare_appearance`. An error in `keep` names `where`."""
        self._model = model
        self._ranges = ranges
        self._kept = np.zeros(model.ngeom, bool)
        for name in ranges.keep:
            self._kept |= geoms_named(model, name, (where or Where()) / "keep")
        self._materials = model.geom_matid.copy()
        self._colors = _shown_colors(model)
        is_plane = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        self._first_pattern = np.where(
            is_plane, model.material(f"{_FLAT} 0").id, model.material(f"{_SOLID} 0").id
        )
        self._lights = {part: getattr(model, f"light_{part}").copy() for part in _LIGHT_PARTS}
        self._headlight = {part: getattr(model.vis.headlight, part).copy() for part in _LIGHT_PARTS}
        self._directions = model.light_dir.copy()
        self._lamps = [index for index in range(model.nlight) if model.light(index).name.startswith(_LAMP)]

    def draw(self, rng: np.random.Generator) -> None:
        """Give the model a new look. The lights turn at the next `mj_forward` or `mj_camlight`."""
        self._draw_surfaces(rng)
        self._draw_lights(rng)

    def _draw_surfaces(self, rng: np.random.Generator) -> None:
        model = self._model
        ranges = self._ranges
        count = model.ngeom
        # Half of the shapes go the whole way, or the colours far from the file's would be rare.
        reach = np.minimum(rng.uniform(0, 2, count), 1)
        reach *= np.where(self._kept, ranges.kept_color, ranges.color)
        grey = rng.uniform(0, 1, (count, 1))
        random_colors = grey + rng.uniform(0, 1, (count, 1)) * (rng.uniform(0, 1, (count, 3)) - grey)
        model.geom_rgba[:] = self._colors
        model.geom_rgba[:, :3] += reach[:, None] * (random_colors - self._colors[:, :3])
        is_patterned = (rng.uniform(size=count) < ranges.texture) & ~self._kept
        patterns = self._first_pattern + rng.integers(_PATTERNS, size=count)
        model.geom_matid[:] = np.where(is_patterned, patterns, self._materials)

    def _draw_lights(self, rng: np.random.Generator) -> None:
        model = self._model
        ranges = self._ranges
        count = model.nlight + 1  # the last is the headlight
        tints = 1 - rng.uniform(0, ranges.light_tint, (count, 3))
        factors = rng.uniform(*ranges.light, (count, 1)) * tints
        for part in _LIGHT_PARTS:
            getattr(model, f"light_{part}")[:] = self._lights[part] * factors[:-1]
            getattr(model.vis.headlight, part)[:] = self._headlight[part] * factors[-1]
        for index, direction in enumerate(self._directions):
            model.light_dir[index] = _turned(direction, ranges.light_direction, rng)
        for index in self._lamps:
            strength = rng.uniform(0, ranges.lamps) * tints[index]
            model.light_active[index] = ranges.lamps > 0
            model.light_diffuse[index] = strength
            model.light_specular[index] = strength / 2
            model.light_dir[index] = _turned(np.array([0.0, 0.0, -1.0]), math.pi / 2, rng)


def geoms_below(model: Any, body: int) -> Any:
    """Return a mask of the geoms of a body, and of all bodies below it."""
    is_below = np.arange(model.nbody) == body
    for index in range(body + 1, model.nbody):  # a parent comes before its children
        is_below[index] = is_below[model.body_parentid[index]]
    return is_below[model.geom_bodyid]


def geoms_named(model: Any, name: str, where: Where) -> Any:
    """Return a mask of the geom, or of the geoms below the body, that has this name. Raise if there is none."""
    bodies = [model.body(index).name for index in range(model.nbody)]
    geoms = [model.geom(index).name for index in range(model.ngeom)]
    if name and name in bodies:
        return geoms_below(model, bodies.index(name))
    if name and name in geoms:
        return np.arange(model.ngeom) == geoms.index(name)
    known = dict.fromkeys(each for each in (*bodies, *geoms) if each and "#" not in each)
    raise where.error(f"'{name}' is no body or geom of the scene. {suggest(name, known)}")


def _shown_colors(model: Any) -> Any:
    """Return each geom's RGBA as it is drawn: its own, or else its material's."""
    colors = model.geom_rgba.copy()
    takes_material = (model.geom_matid >= 0) & (colors == _UNSET_RGBA).all(axis=1)
    colors[takes_material] = model.mat_rgba[model.geom_matid[takes_material]]
    return colors


def _turned(direction: Array, most: float, rng: np.random.Generator) -> Array:
    """Return a unit vector, turned by up to `most` rad towards a random side."""
    side = np.cross(direction, rng.normal(size=3))
    angle = rng.uniform(0, most)
    return direction * math.cos(angle) + side / np.linalg.norm(side) * math.sin(angle)
