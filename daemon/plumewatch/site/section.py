"""What every section of the site file shares."""

from typing import Annotated

from msgspec import Meta, Struct

# Names become topic levels, so they hold nothing that MQTT would read as syntax.
Name = Annotated[str, Meta(pattern=r"^[^/+#\x00-\x1f\x7f-\x9f]+\Z", max_length=100)]
Tag = Annotated[str, Meta(min_length=1, max_length=250)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Period = Annotated[float, Meta(ge=0.1, le=86_400)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the site file. A ValueError from `__post_init__` is shown with its place."""
