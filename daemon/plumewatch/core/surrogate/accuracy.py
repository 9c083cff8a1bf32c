"""The accuracy alarm's condition."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct, field

from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.site.surrogates import Surrogate


class Accuracy(Struct, array_like=True):
    """Each output is judged on its own references, which may be far rarer than another's."""

    failing: list[str] = field(default_factory=list)
    contrary: dict[str, int] = field(default_factory=dict)  # references in a row against that

    def judge(
        self, surrogate: Surrogate, breaches: Mapping[str, bool], time: datetime
    ) -> AccuracyAlarm | None:
        """The alarm, if these references change it."""
        before = set(self.failing)
        after = set(before)
        for tag, breach in breaches.items():
            run = 0 if breach == (tag in before) else self.contrary.get(tag, 0) + 1
            if run >= (surrogate.raise_after if breach else surrogate.clear_after):
                after ^= {tag}
                run = 0
            self.contrary[tag] = run
        if after == before:
            return None
        self.failing = tags = sorted(after)
        message = (
            f"Surrogate {surrogate.name} keeps missing its references for {', '.join(tags)}. "
            "Check the reference instrument; if it is sound, retrain the model."
            if tags
            else f"Surrogate {surrogate.name} is within tolerance again."
        )
        return AccuracyAlarm(time=time, active=bool(tags), message=message, outputs=tuple(tags))
