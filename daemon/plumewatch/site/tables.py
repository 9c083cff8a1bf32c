"""`[tables]`: what the table reader cannot tell from a file."""

from plumewatch.site.section import Section


class Tables(Section, frozen=True, kw_only=True):
    missing: tuple[float, ...] = ()  # markers, such as -200, that mean no reading
