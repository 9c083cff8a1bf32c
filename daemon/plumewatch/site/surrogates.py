"""`[[surrogates]]` and `[retraining]`."""

from collections import Counter
from math import inf
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from plumewatch.errors import did_you_mean
from plumewatch.site.section import Name, Period, Positive, Section, Tag

Count = Annotated[int, Meta(ge=1, le=10_000)]
StrategyName = Literal["incremental", "mini-batch", "replay", "cumulative", "hybrid"]


class Bounded(Section, frozen=True, kw_only=True):
    """A tag, and the values that it can physically take."""

    tag: Tag
    min: float = -inf
    max: float = inf

    def __post_init__(self) -> None:
        if not self.min < self.max:
            raise ValueError("`min` must be below `max`")


class Output(Bounded, frozen=True, kw_only=True):
    tolerance: Positive | None = None  # in the output's unit
    tolerance_percent: Positive | None = None  # of the reference; with both, the wider counts

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tolerance is None and self.tolerance_percent is None:
            raise ValueError("give `tolerance`, in the output's unit, or `tolerance_percent`")

    def allowed_error(self, reference: float) -> float:
        return max(self.tolerance or 0.0, abs(reference) * (self.tolerance_percent or 0.0) / 100)


class Surrogate(Section, frozen=True, kw_only=True):
    name: Name
    model: Path
    period_s: Period
    inputs: Annotated[tuple[Tag, ...], Meta(min_length=1, max_length=500)]
    outputs: Annotated[tuple[Output, ...], Meta(min_length=1, max_length=100)]
    estimated: tuple[Bounded, ...] = ()  # inputs that no instrument measures
    stale_s: Positive | None = None  # an input silent for this long is at fault
    reference_wait_s: Positive = 172_800.0  # inputs are kept this long for a late reference
    raise_after: Count = 5  # breaches in a row that raise the accuracy alarm
    clear_after: Count = 5  # references in a row within tolerance that clear it

    @property
    def measured_inputs(self) -> tuple[str, ...]:
        """The inputs that arrive as readings."""
        estimated = {each.tag for each in self.estimated}
        return tuple(tag for tag in self.inputs if tag not in estimated)

    @property
    def output_tags(self) -> tuple[str, ...]:
        return tuple(output.tag for output in self.outputs)

    def __post_init__(self) -> None:
        estimated = [each.tag for each in self.estimated]
        for tags in (self.inputs + self.output_tags, estimated):
            for tag, count in Counter(tags).items():
                if count > 1:
                    raise ValueError(f"the tag {tag!r} is listed twice")
        for tag in estimated:
            if tag not in self.inputs:
                raise ValueError(
                    f"the estimated tag {tag!r} must be one of `inputs` too."
                    + did_you_mean(tag, self.inputs)
                )
        if not self.measured_inputs:
            raise ValueError("at least one input must be measured, not `estimated`")


class Retraining(Section, frozen=True, kw_only=True):
    public_key: Path | None = None  # without it, the gateway accepts no model
    strategy: StrategyName = "hybrid"  # how the retrainer makes its candidates
