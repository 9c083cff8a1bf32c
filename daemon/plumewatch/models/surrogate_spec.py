"""What a surrogate bundle's manifest says of its graph."""

from msgspec import Struct


class SurrogateSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="surrogate"):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    period_s: float
