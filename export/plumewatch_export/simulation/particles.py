"""A second physics, kept out of training: particles in a sheared wind that flows around tanks.

It shares no dispersion formula with the puffs, so it shows how a model does on plumes of a shape
that it has not met.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from plumewatch.units import ppm_per_kg_m3
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Emission, buoyant_lift
from plumewatch_export.simulation.weather import Vectors, Weather

_PER_FRAME = 80  # particles
_AGES_S = np.concatenate([[0], np.geomspace(0.2, 500, 80)])
_ROUGHNESS_M, _MAST_M = 0.05, 3.0
_TANKS = 5


@dataclass(frozen=True)
class Tank:
    centre: complex
    radius: float
    height: float

    def disturb(self, plan: Vectors, up: Floats, wind: Vectors) -> tuple[Vectors, Floats]:
        """The change in velocity, by potential flow and a slow wake, and the wake's strength."""
        speed = np.abs(wind) + 1e-6
        along = (plan - self.centre) * wind.conj() / (speed * self.radius) + 1e-6  # in radii
        below = up < self.height
        around = -wind * (along / np.abs(along) ** 2) ** 2 * (np.abs(along) > 1)
        wake = np.exp(-0.5 * along.imag**2 - np.abs(along.real) / 5) * (along.real > 0) * below
        return around * below - 0.6 * wake * wind, wake


def around_obstacles(
    rng: Generator, weather: Weather, emission: Emission, detectors: Floats, tanks: int = _TANKS
) -> Floats:
    """Ppm by step and detector, from the time that particles spend near each."""
    steps = len(weather.wind)
    each = -(-_PER_FRAME // weather.steps_per_frame)
    born = np.repeat(np.flatnonzero(emission.kg_s), each)
    kg = emission.kg_s[born] * weather.step_s / each
    born_s = (born + rng.random(len(born))) * weather.step_s
    origin, targets = complex(*emission.position[:2]), detectors[:, :2] @ [1, 1j]
    distances = np.abs(targets - origin)
    blur = 0.4 + 0.035 * distances  # the size of the volume that stands for each detector
    obstacles = [_random_tank(rng, origin, float(np.median(distances))) for _ in range(tanks)]
    lift = 0.5 * min(buoyant_lift(emission), 1.0) if len(born) else 0.0

    plan: Vectors = np.full(len(born), origin)
    up: Floats = np.full(len(born), emission.position[2])
    eddy = rng.standard_normal((3, len(born)))
    kg_m3 = np.zeros((len(detectors), steps))
    for age, dt in zip(_AGES_S[:-1], np.diff(_AGES_S), strict=True):
        step = ((born_s + age) / weather.step_s).astype(int)
        near = (step < steps) & (np.abs(plan - origin) < 1.3 * distances.max() + 5)
        plan, up, eddy = plan[near], up[near], eddy[:, near]
        born_s, kg, step = born_s[near], kg[near], step[near]
        shear = np.log1p(up / _ROUGHNESS_M) / np.log1p(_MAST_M / _ROUGHNESS_M)
        velocity = wind = weather.wind[step] * shear
        stirring = np.ones(len(plan))
        for tank in obstacles:
            change, wake = tank.disturb(plan, up, wind)
            velocity, stirring = velocity + change, stirring + 1.5 * wake
        keep = np.exp(-dt / np.array([[40.0], [40.0], [12.0]]))
        eddy = keep * eddy + np.sqrt(1 - keep**2) * rng.standard_normal(eddy.shape)
        plan = plan + dt * (velocity + stirring * weather.across[step] * (eddy[0] + 1j * eddy[1]))
        up = up + dt * (stirring * weather.upward[step] * eddy[2] + lift / (1 + age) ** (1 / 3))
        eddy[2] *= np.sign(up)  # the ground reflects
        up = np.abs(up)
        for n, (target, height, size) in enumerate(
            zip(targets, detectors[:, 2], blur, strict=True)
        ):
            apart = np.abs(plan - target)
            close = np.flatnonzero(apart < 3.5 * size)
            weight = sum(
                np.exp(-0.5 * (apart[close] ** 2 + (image - height) ** 2) / size**2)
                for image in (up[close], -up[close])
            )
            dose = kg[close] * weight * dt / ((2 * np.pi) ** 1.5 * size**3)
            kg_m3[n] += np.bincount(step[close], dose, steps) / weather.step_s
    return kg_m3.T * ppm_per_kg_m3(emission.gas)


def _random_tank(rng: Generator, origin: complex, reach: float) -> Tank:
    radius = reach * rng.uniform(0.02, 0.06)
    away = (1.5 * radius + reach * rng.uniform(0, 0.8)) * np.exp(2j * np.pi * rng.random())
    return Tank(origin + away, radius, rng.uniform(2, 6))
