"""The user's picture of an area, over which its plan is drawn."""

from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.site.areas import Area

MAX_BYTES = 20_000_000
MEDIA_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


def find_drawing(area: Area) -> tuple[Path, str]:
    """Its file and media type. Raises UserError if it cannot be shown."""
    if area.drawing is None:
        raise UserError(f"the area {area.name!r} has no `drawing`.")
    file = area.drawing.file
    subject = f"the drawing of {area.name}, {file.name},"
    if file.suffix.lower() not in MEDIA_TYPES:
        raise UserError(f"{subject} must be a PNG, JPEG, SVG or WebP file.")
    if not file.is_file():
        raise UserError(f"{subject} does not exist.")
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"{subject} may have at most {MAX_BYTES:,} bytes.")
    return file, MEDIA_TYPES[file.suffix.lower()]
