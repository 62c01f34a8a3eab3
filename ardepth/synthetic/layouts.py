"""The shapes in each kind of generated scene."""

from collections.abc import Callable

import numpy as np

from ardepth.synthetic.raycast import Shape, box, ellipsoid, plane, pole

FLOOR = 1.4  # metres below the camera


def _walls(rng: np.random.Generator) -> list[Shape]:
    sides = [((1, 0, 0), 3.0), ((-1, 0, 0), 3.0), ((0, -1, 0), 1.5), ((0, 0, 1), 7.5)]
    return [plane((0, 1, 0), FLOOR), *(plane(n, d * rng.uniform(0.9, 1.2)) for n, d in sides)]


def _table(x: float, z: float) -> list[Shape]:
    top = FLOOR - 0.72
    legs = [pole(x + dx, z + dz, 0.025, top) for dx in (-0.5, 0.5) for dz in (-0.3, 0.3)]
    return [box((x, top, z), (1.2, 0.05, 0.8)), *legs]


def _room(rng: np.random.Generator) -> list[Shape]:
    u = rng.uniform
    lamp = u(0.2, 0.8), u(4.8, 5.8)
    return [
        *_walls(rng),
        *_table(u(-1.0, -0.4), u(2.6, 3.2)),
        box((u(-2.2, -1.6), FLOOR - 1.0, u(5, 6)), (1.2, 2.0, 0.6), u(-0.4, 0.4)),
        box((u(1.5, 2.0), FLOOR - 0.4, u(4, 5)), (0.9, 0.8, 1.8), u(-0.4, 0.4)),
        ellipsoid((u(0.6, 1.0), FLOOR - 0.35, u(2.4, 3.0)), (0.35, 0.35, 0.35)),
        pole(*lamp, 0.025, -0.3),
        ellipsoid((lamp[0], -0.4, lamp[1]), (0.28, 0.2, 0.28)),
    ]


def _outdoor(rng: np.random.Generator) -> list[Shape]:
    u = rng.uniform
    shapes = [box((0, FLOOR + 0.5, 30), (160, 1, 100))]
    for x, z in [(-11.0, 22.0), (-13, 40), (12, 27), (14, 48), (0, 75)]:
        height = u(6, 13)
        shapes.append(box((x + u(-1, 1), FLOOR - height / 2, z), (9, height, 12), u(-0.1, 0.1)))
    for x, z in [(-4.5, u(11, 14)), (5.0, u(15, 19))]:
        shapes += [pole(x, z, 0.14, -1.5), ellipsoid((x, -2.4, z), (1.4, 1.6, 1.4))]
    cars = [box((x, FLOOR - 0.65, u(7, 16)), (1.7, 1.3, 4.0), u(-0.2, 0.2)) for x in (-2.2, 2.4)]
    return shapes + cars


def _thin(rng: np.random.Generator) -> list[Shape]:
    u = rng.uniform
    poles = [pole(x, u(2, 5), u(0.008, 0.03), u(-1.2, 0)) for x in np.linspace(-1.6, 1.6, 9)]
    rails = [box((0, y, u(3, 4)), (4.0, 0.025, 0.025), u(-0.4, 0.4)) for y in (-0.3, 0.3, 0.8)]
    return _walls(rng) + poles + rails


def _curved(rng: np.random.Generator) -> list[Shape]:
    u = rng.uniform
    bodies = [
        ellipsoid((x, u(0.2, 1.0), u(3, 6)), tuple(u(0.4, 0.9, 3))) for x in np.linspace(-2, 2, 6)
    ]
    return [*_walls(rng), *bodies, pole(u(-2, 2), 6.2, 0.5, -2.0)]


SCENES: dict[str, Callable[[np.random.Generator], list[Shape]]] = {
    "room": _room,
    "outdoor": _outdoor,
    "thin": _thin,
    "curved": _curved,
}
