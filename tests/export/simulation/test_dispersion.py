"""The physics, against closed forms."""

import numpy as np
import pytest

from plumewatch.units import ppm_per_kg_m3
from plumewatch_export.simulation.dispersion import Emission, Surroundings, puffs, textbook
from plumewatch_export.simulation.particles import around_obstacles
from plumewatch_export.simulation.weather import Weather

KG_S, SPEED, ACROSS, UPWARD, HEIGHT = 0.001, 4.0, 0.5, 0.3, 3.0
OPEN = Surroundings()


def weather(wind, step_s=5.0):
    each = np.ones(len(wind))
    return Weather(step_s, 1, np.asarray(wind, complex), ACROSS * each, UPWARD * each)


def emission(kg_s, gas="methane"):
    return Emission(np.array([0, 0, HEIGHT]), np.asarray(kg_s, float), gas)


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3).astype(float)


def gaussian_plume(points):
    x, y, z = points.T
    wide, tall = ACROSS * x / SPEED, UPWARD * x / SPEED
    images = sum(np.exp(-((z - h) ** 2) / (2 * tall**2)) for h in (HEIGHT, -HEIGHT))
    kg_m3 = KG_S / (2 * np.pi * SPEED * wide * tall) * np.exp(-(y**2) / (2 * wide**2)) * images
    return kg_m3 * ppm_per_kg_m3("methane")


def test_a_steady_release_gives_the_closed_form_plume():
    points = grid([25, 40, 70, 110, 200], [0, 3], [2, 3])
    steady = weather([SPEED] * 40), emission([KG_S] * 40), points
    assert textbook(None, *steady)[-1] == pytest.approx(gaussian_plume(points))
    assert puffs(*steady, OPEN)[-1] == pytest.approx(gaussian_plume(points), rel=0.08)


@pytest.mark.parametrize(
    ("wind", "near"),
    [
        ([0] * 12, Surroundings(2.0)),
        ([2] * 5 + [-1j] * 4 + [-2] * 3, Surroundings(2.0, (2, 1, 1), 0.4, 0.1j, 60)),
    ],
    ids=["calm", "a buoyant jet in a reversing wind"],
)
def test_the_air_holds_all_that_escaped(wind, near):
    across = np.arange(-120, 180, 4)
    points = grid(across, across, np.arange(1, 70, 2))
    ppm = puffs(weather(wind), emission([0, 0] + [KG_S] * 6 + [0] * 4), points, near)[-1]
    assert ppm.sum() * 4 * 4 * 2 / ppm_per_kg_m3("methane") == pytest.approx(30 * KG_S, rel=0.02)


def test_gas_takes_its_time_to_arrive_and_to_pass():
    kg_s = np.zeros(60)
    kg_s[10:30] = KG_S
    ppm = puffs(weather([SPEED] * 60), emission(kg_s), np.array([[200.0, 0, 2]]), OPEN)[:, 0]
    present = np.flatnonzero(ppm > 0.5 * ppm.max())
    assert (present[0], present[-1]) == pytest.approx((20, 39), abs=1)


def test_particles_carry_all_the_gas_through_a_plane_downwind():
    points = grid([40], np.arange(-24, 25, 3), np.arange(1, 20, 2))
    steady = weather([SPEED] * 40), emission([KG_S] * 40), points
    ppm = around_obstacles(np.random.default_rng(0), *steady, tanks=0)[10:].mean(axis=0)
    speed = SPEED * np.log1p(points[:, 2] / 0.05) / np.log1p(3 / 0.05)
    assert (ppm * speed).sum() * 3 * 2 / ppm_per_kg_m3("methane") == pytest.approx(KG_S, rel=0.1)
