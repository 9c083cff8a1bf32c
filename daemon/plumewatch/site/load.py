"""Reads a site file, and says where it is wrong."""

import tomllib
from pathlib import Path

import msgspec

from plumewatch.errors import UserError
from plumewatch.site.schema import Site


def load_site(path: Path) -> Site:
    """Paths in the result are absolute, starting from the file's folder."""
    folder = path.absolute().parent
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        document.setdefault("gateway", {}).setdefault("state_dir", "state")
        return msgspec.convert(document, Site, dec_hook=lambda _, text: folder / text)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path}: {error}") from error
