"""Reads a site file, and says where it is wrong."""

import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from plumewatch.errors import UserError, did_you_mean
from plumewatch.site import consistency, mistakes
from plumewatch.site.schema import Site
from plumewatch.text import printable

MAX_BYTES = 50_000_000
MAX_SHOWN = 10  # mistakes


def load_site(path: Path) -> Site:
    """Paths in the result are absolute, starting from the file's folder."""
    return site_from(read_document(path), path)


def read_document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"{path}: a site file may have at most {MAX_BYTES:,} bytes.")
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UserError(f"{path}: cannot read the site file: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: it is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path}: it is nested too deeply to be a site file.") from None
    except ValueError as error:
        raise UserError(f"{path}: it is not valid TOML: {_in_context(str(error), text)}") from error


def site_from(document: dict[str, Any], path: Path) -> Site:
    """`path` is where the document is, or will be, kept."""
    folder = path.absolute().parent

    def convert(kind: type, text: object) -> Path | ZoneInfo:
        if not isinstance(text, str) or not text or "\0" in text:
            raise ValueError("it must be a name in quotation marks")
        return folder / text if kind is Path else _zone(text)

    if isinstance(gateway := document.get("gateway"), dict):
        document = document | {"gateway": {"state_dir": "state"} | gateway}
    try:
        site = msgspec.convert(document, Site, dec_hook=convert)
        found = list(consistency.mistakes(site))
    except msgspec.ValidationError as error:
        found = mistakes.explain(document, Site, error)
    if not found:
        return site
    found = _grouped(found)
    lines = [f"{path}: {mistake}" for mistake in found[:MAX_SHOWN]]
    if len(found) > MAX_SHOWN:
        lines.append(f"and {len(found) - MAX_SHOWN:,} more.")
    raise UserError("\n".join(lines))


def _grouped(found: list[str]) -> list[str]:
    """One line for a mistake that is repeated down a list."""
    alike = defaultdict(list)
    for mistake in found:
        place, _, sentence = mistake.partition(": ")
        alike[re.sub(r"\[\d+]", "", place), sentence].append(mistake)
    return [
        first + (f" The same goes for {len(rest):,} more like it." if rest else "")
        for first, *rest in alike.values()
    ]


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or ' Use a name such as "Europe/Oslo".'
        raise ValueError(f"{name!r} is not a time zone.{hint}") from None


def _in_context(message: str, text: str) -> str:
    place = re.search(r"line (\d+), column (\d+)", message)
    if place is None:
        return f"{message}."
    line = text.split("\n")[int(place[1]) - 1].rstrip()
    hint = ""
    if set(line) & set("\u201c\u201d\u2018\u2019\u00a0"):
        hint = " Retype its curly quotation marks and non-breaking spaces."
    elif "\\" in line:
        hint = " Write a path that has backslashes in 'single quotation marks'."
    elif "Invalid value" in message:
        hint = " Text needs quotation marks, and true and false are in lower case."
    return f"{message}.{hint}\n    {printable(line[:200])}"
