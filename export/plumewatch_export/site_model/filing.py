"""Where an area's new bundle goes, and what the user must do for it to run."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from plumewatch.models.bundle import Bundle, BundleError
from plumewatch.models.files import read_bundle
from plumewatch.site.areas import Area
from plumewatch.site.schema import Site


def destination(site: Site, site_file: Path, area: Area) -> Path:
    """The area's `model`, unless other areas use that too. Else a name beside the site file."""
    taken = {each.model for each in site.areas if each is not area}
    taken |= {each.model for each in site.surrogates}
    folder = site_file.absolute().parent
    choices = (area.model, folder / f"{area.name}.bundle")
    fallback = folder / f"{area.name}.own.bundle"
    return next((path for path in choices if path and path not in taken), fallback)


def file_away(bundle: Bundle, path: Path) -> Path | None:
    """Numbers it after the bundle that it replaces. Gives where that one was kept."""
    kept = None
    if path.exists():
        kept = Path(shutil.copyfile(path, path.with_name(f"{path.name}.previous")))
        with suppress(BundleError):
            version = read_bundle(path).manifest.version + 1
            bundle = replace(bundle, manifest=replace(bundle.manifest, version=version))
    bundle.write(path)
    return kept


def advice(site_file: Path, area: Area, path: Path) -> str:
    if area.model and path.resolve() == area.model.resolve():
        return f"{site_file} already names it. Reload or restart the daemon to use it."
    relative = json.dumps(os.path.relpath(path, site_file.absolute().parent), ensure_ascii=False)
    return (
        f"To use it, put this line in the [[areas]] table of {area.name!r} in {site_file}, "
        f"and reload or restart the daemon:\n  model = {relative}"
    )
