"""Tells which references are fit to learn from, on the gateway and upstream alike."""

from math import isfinite

from msgspec import Struct

from plumewatch.messages.surrogate import Doubt
from plumewatch.models.surrogate_spec import Variable
from plumewatch.site.surrogates import Output

# This far beyond both the training range and the prediction, it is a marker or a wrong unit.
_FAR_SPANS, _FAR_TOLERANCES = 1.5, 10.0
# Stuck: the reference stays within the first, in tolerances, while the prediction moves the second.
_STILL, _MOVED = 0.01, 0.1


class Screen(Struct, array_like=True):
    """Watches one output's references, in order."""

    last: float | None = None
    raw_then: float = 0.0  # the prediction when the reference first took that value
    stuck: bool = False

    def repeats(self, output: Output, value: float) -> bool:
        still = _STILL * output.allowed_error(value)
        return self.last is not None and abs(value - self.last) <= still

    def doubt(self, output: Output, trained: Variable, value: float, raw: float) -> Doubt | None:
        if not self.repeats(output, value):
            self.last, self.raw_then, self.stuck = value, raw, False
        elif abs(raw - self.raw_then) > _MOVED * output.allowed_error(value):
            self.stuck = True
        low, high = _possible(output, trained, raw)
        if not low <= value <= high:
            return "impossible"
        return "stuck" if self.stuck else None


def _possible(output: Output, trained: Variable, raw: float) -> tuple[float, float]:
    """The declared bounds, or failing those, generous ones."""
    tolerance = output.allowed_error(raw)
    margin = max(_FAR_SPANS * (trained.high - trained.low), _FAR_TOLERANCES * tolerance)
    low, high = min(trained.low, raw) - margin, max(trained.high, raw) + margin
    if trained.low >= 0:  # what has never been negative may dip below zero, but not leap there
        low = max(low, min(-tolerance, raw - 3 * tolerance))
    return output.min if isfinite(output.min) else low, output.max if isfinite(output.max) else high
