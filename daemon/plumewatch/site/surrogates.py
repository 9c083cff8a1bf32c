"""`[[surrogates]]` and `[retraining]`."""

from pathlib import Path

from plumewatch.site.section import Name, Period, Positive, Section, Tag


class Output(Section, frozen=True, kw_only=True):
    tag: Tag
    tolerance: Positive


class Surrogate(Section, frozen=True, kw_only=True):
    name: Name
    model: Path
    period_s: Period
    inputs: tuple[Tag, ...]
    outputs: tuple[Output, ...]
    stale_s: Positive | None = None  # an input silent for this long is at fault

    @property
    def measured_inputs(self) -> tuple[str, ...]:
        """The inputs that arrive as readings."""
        return self.inputs


class Retraining(Section, frozen=True, kw_only=True):
    public_key: Path | None = None  # without it, the gateway accepts no model
