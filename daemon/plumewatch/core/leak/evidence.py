"""All that the alarm logic knows of one frame."""

from typing import NamedTuple

from plumewatch.core.frames import AreaFrame


class FrameEvidence(NamedTuple):
    """The model's probabilities and rates, as in `Evidence`, and what the instruments read."""

    leak: float
    unlisted: float
    sources: list[float]
    log_rate: list[float]
    log_rate_spread: list[float]
    gas: list[float]  # by detector: ppm over background; 0 for none, NaN for no reading
    faintest: list[float]  # by detector: the least ppm over background that counts as gas
    far: list[float]  # by detector: 1 where that is far above its noise, or over its limit
    frame: AreaFrame

    @property
    def wind(self) -> tuple[float, float]:
        return self.frame.wind_east, self.frame.wind_north
