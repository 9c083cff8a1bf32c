"""What a leak bundle's manifest says of its graph."""

from msgspec import Struct


class LeakSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="leak"):
    """The site-independent GRU."""
