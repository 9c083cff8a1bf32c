"""For install.sh: copies a site, with the files that it names, into the service's folder in /etc.

Its `state_dir` becomes a link to the service's state, since the unit may write nowhere else.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from plumewatch.errors import UserError
from plumewatch.site.load import load_site


def named_paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Struct | tuple):
        for part in structs.astuple(value) if isinstance(value, Struct) else value:
            yield from named_paths(part)


def copy(source: Path, folder: Path) -> None:
    """A file named by an absolute path outside the site's own folder stays where it is."""
    site = load_site(source)
    training_sets = [Path(f"{each.model}.offline") for each in site.surrogates]
    paths = [path for path in (*named_paths(site), *training_sets) if path.is_file()]
    for path in paths:
        if ".." in path.parts:
            raise UserError(f"{path} is above the site file's folder; move it into that folder.")
    copies = {
        path: folder / path.relative_to(source.parent)
        for path in paths
        if path.is_relative_to(source.parent)
    }
    for path, target in (copies | {source: folder / "site.toml"}).items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
        target.chmod(0o640)


def link_state(folder: Path) -> None:
    wanted, state = load_site(folder / "site.toml").gateway.state_dir, (folder / "state").resolve()
    if wanted.resolve().is_relative_to(state):
        return
    if wanted.resolve().is_relative_to(folder.resolve()) and not wanted.exists():
        wanted.parent.mkdir(parents=True, exist_ok=True)
        wanted.symlink_to(state)
    else:
        print(
            f"Note: the service can write to {wanted} only if its user owns it, and a drop-in "
            f'has ReadWritePaths={wanted}. Otherwise set state_dir = "state".'
        )


if __name__ == "__main__":
    source, folder = map(Path, sys.argv[1:])
    try:
        if source != folder / "site.toml":
            copy(source, folder)
        link_state(folder)
    except UserError as error:
        sys.exit(f"install.sh: {error}")
