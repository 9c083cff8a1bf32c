"""Keeps each deployed model on disk, in a file that a power cut leaves old or new, never torn."""

import logging
import os
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

from plumewatch.messages.base import message_id
from plumewatch.messages.models import UpdateOutcome
from plumewatch.models.bundle import Manifest

log = logging.getLogger(__name__)

FORMAT = 1
BUILT_IN = "built-in"  # in place of a digest, so a new release does not displace a deployed model

# The structs of a manifest, and their fields, as they were while records held a digest of its
# repr. This describes records that are already on disk, so it never gains a field.
_LEGACY_FIELDS = {
    "Manifest": ("format", "version", "spec", "scores"),
    "LeakSpec": ("contract", "units", "graph_digest", "trained"),
    "Trained": ("detectors", "sources", "distance_m", "period_s"),
    "WindowedSpec": ("detectors", "sources", "period_s", "look_back", "most_ppm", "most_m_s"),
    "SurrogateSpec": ("inputs", "outputs", "period_s", "origin"),
    "Variable": ("tag", "low", "high", "mean", "scale", "error_growth"),
}


class Record(Struct, frozen=True, kw_only=True):
    """An empty bundle stands for the installed model: the one that the site file names."""

    format: int = FORMAT
    installed: str = ""  # a digest of that model, when the others came
    highest: int = 0
    running: bytes = b""
    fallback: bytes | None = None  # while `running` is on probation
    update: UpdateOutcome | None = None  # the last that was accepted, even if rolled back since


def file_digest(path: Path) -> str:
    """Of a bundle's own bytes, which do not change when a release adds a field to `Manifest`."""
    return blake2b(path.read_bytes(), digest_size=16).hexdigest()


def legacy_digest(manifest: Manifest) -> str:
    """What `Record.installed` holds in records that were written before `file_digest`."""
    return blake2b(_legacy_repr((manifest,)).encode(), digest_size=10).hexdigest()


def _legacy_repr(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_legacy_repr, value))}{',' if len(value) == 1 else ''})"
    kind = type(value).__name__
    if kind not in _LEGACY_FIELDS:
        return repr(value)
    fields = (f"{name}={_legacy_repr(getattr(value, name))}" for name in _LEGACY_FIELDS[kind])
    return f"{kind}({', '.join(fields)})"


class Deployments:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "models"

    def read(self, name: str) -> Record:
        path = self._path(name)
        try:
            record = msgspec.msgpack.decode(path.read_bytes(), type=Record)
            if record.format == FORMAT:
                return record
            log.warning("%s has format %d; %s runs its installed model", path, record.format, name)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, msgspec.DecodeError) as error:
            log.warning("Cannot read %s (%s); %s runs its installed model", path, error, name)
        return Record()

    def write(self, name: str, record: Record) -> bool:
        """Whether it reached the disk."""
        draft = self._path(name).with_suffix(".draft")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(msgspec.msgpack.encode(record))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path(name))
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            log.warning("The model of %s will not survive a restart: %s", name, error)
            return False
        return True

    def _path(self, name: str) -> Path:
        return self._folder / f"{message_id(name)}.deployed"  # a name may not suit a file system
