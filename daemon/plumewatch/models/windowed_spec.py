"""What the manifest says of a leak network that classifies a window of one layout's frames."""

from msgspec import Struct


class WindowedSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="windowed-leak"):
    detectors: tuple[str, ...]
    sources: tuple[str, ...]
    period_s: float
    look_back: int
