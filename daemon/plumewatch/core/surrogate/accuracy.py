"""The accuracy alarm's condition."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct, field

from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.readings import utc
from plumewatch.site.surrogates import Surrogate


class Accuracy(Struct, array_like=True):
    """Each output is judged on its own references, which may be far rarer than another's."""

    failing: list[str] = field(default_factory=list)
    contrary: dict[str, int] = field(default_factory=dict)  # references in a row against that
    latest_frame: float | None = None  # its start dates a change that no reference causes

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
        self.failing = sorted(after)
        return self._alarm(surrogate, time, "is within tolerance again")

    def assume_failing(self, outputs: Iterable[str]) -> None:
        for tag in set(outputs).difference(self.failing):
            self.failing = sorted([*self.failing, tag])
            self.contrary.pop(tag, None)  # it counted breaches, and now counts good references

    def drop_unlisted(self, surrogate: Surrogate) -> AccuracyAlarm | None:
        """The alarm, if a failing output has left the site file: no reference could clear it."""
        if self.latest_frame is None or not (self.failing or self.contrary):
            return None
        listed = surrogate.output_tags
        self.contrary = {tag: run for tag, run in self.contrary.items() if tag in listed}
        before, self.failing = self.failing, [tag for tag in self.failing if tag in listed]
        if self.failing == before:
            return None
        cause = "no longer has the outputs that missed their references"
        return self._alarm(surrogate, utc(self.latest_frame), cause)

    def _alarm(self, surrogate: Surrogate, time: datetime, why_cleared: str) -> AccuracyAlarm:
        tags = tuple(self.failing)
        message = (
            f"Surrogate {surrogate.name} keeps missing its references for {', '.join(tags)}. "
            "Check the reference instrument; if it is sound, retrain the model."
            if tags
            else f"Surrogate {surrogate.name} {why_cleared}."
        )
        return AccuracyAlarm(time=time, active=bool(tags), message=message, outputs=tags)
