"""`[[inputs]]`: which topics to read, and in what format."""

from typing import Literal

from plumewatch.site.section import Section


class Input(Section, frozen=True, kw_only=True):
    topic: str
    format: Literal["json", "kepware", "opcua", "sparkplug"]
