"""Tells which references are fit to learn from, on the gateway and upstream alike."""

from msgspec import Struct

from plumewatch.messages.surrogate import Doubt
from plumewatch.models.surrogate_spec import Variable
from plumewatch.site.surrogates import Output

# Further than this from both the training range and the prediction, in spans of that range,
# a reference is taken for a marker or a wrong unit.
_IMPOSSIBLE_SPANS = 3.0
_MOVED_TOLERANCES = 0.1


class Screen(Struct, array_like=True):
    """Watches one output's references, in order."""

    last: float | None = None
    raw_then: float = 0.0  # the prediction when the reference first took that value
    stuck: bool = False

    def doubt(self, output: Output, trained: Variable, value: float, raw: float) -> Doubt | None:
        if value != self.last:
            self.last, self.raw_then, self.stuck = value, raw, False
        elif abs(raw - self.raw_then) > _MOVED_TOLERANCES * output.allowed_error(value):
            self.stuck = True
        margin = _IMPOSSIBLE_SPANS * max(trained.high - trained.low, output.allowed_error(raw))
        low = max(output.min, min(trained.low, raw) - margin)
        high = min(output.max, max(trained.high, raw) + margin)
        if not low <= value <= high:
            return "impossible"
        return "stuck" if self.stuck else None
