"""Units that a site may declare. Inside, gas is in ppm, wind in m/s and lengths in metres."""

from typing import Literal, NamedTuple

GasName = Literal["hydrogen", "methane"]
GasUnit = Literal["ppm", "%vol", "%LEL"]
SpeedUnit = Literal["m/s", "km/h", "knots", "mph"]


class Gas(NamedTuple):
    molar_mass_g_mol: float
    lel_percent_vol: float


GASES: dict[GasName, Gas] = {"hydrogen": Gas(2.016, 4.0), "methane": Gas(16.043, 5.0)}
METRES_PER_FOOT = 0.3048
METRES_PER_SECOND: dict[SpeedUnit, float] = {
    "m/s": 1.0,
    "km/h": 1 / 3.6,
    "knots": 1852 / 3600,
    "mph": 0.44704,
}
PPM_PER_PERCENT = 10_000.0
_MOLAR_VOLUME_M3 = 0.023645  # an ideal gas at 15 °C and one atmosphere


def ppm_per(unit: GasUnit, lel_percent_vol: float) -> float:
    factors = {"ppm": 1.0, "%vol": PPM_PER_PERCENT, "%LEL": lel_percent_vol * 100}
    return factors[unit]


def ppm_per_kg_m3(gas: GasName) -> float:
    return 1e9 * _MOLAR_VOLUME_M3 / GASES[gas].molar_mass_g_mol
