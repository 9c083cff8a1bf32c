"""Loads the models that a site file names."""

from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.models.bundle import MAX_BYTES, Bundle, BundleError
from plumewatch.models.model import Model
from plumewatch.site.schema import Site

BUILT_IN_LEAK_MODEL = Path(__file__).with_name("leak.bundle")


def read_bundle(path: Path) -> Bundle:
    with path.open("rb") as file:
        return Bundle.unpack(file.read(MAX_BYTES + 1))


def load_models(site: Site) -> dict[str, Model]:
    """By area or surrogate name. Those that name one file share one model."""
    wanted = [
        (f"areas[{n}].model", area.name, area.model or BUILT_IN_LEAK_MODEL, "leak SITE")
        for n, area in enumerate(site.areas)
    ] + [
        (f"surrogates[{n}].model", surrogate.name, surrogate.model, "surrogate SITE DATA.csv")
        for n, surrogate in enumerate(site.surrogates)
    ]
    by_path: dict[Path, Model] = {}
    for key, _, path, command in wanted:
        try:
            if path not in by_path:
                by_path[path] = Model(read_bundle(path))
        except (OSError, BundleError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise UserError(
                f"{key}: cannot use {path}: {cause}. "
                f"Correct the path, or make the model with `plumewatch-export {command}`."
            ) from error
    return {name: by_path[path] for _, name, path, _ in wanted}
