"""The retrainer's database: samples, versions and decisions, each bounded for every model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from plumewatch.messages.models import ModelStatus
from plumewatch.messages.surrogate import Sample
from plumewatch.models.bundle import Bundle
from plumewatch.site.schema import Site
from plumewatch.store.database import open_database
from plumewatch_export.retrainer.tasks import Memory, Verdict
from plumewatch_export.surrogate.offline import OfflineSet

# The newest samples are all kept. Further back every second one is, then every fourth, and so on.
DENSE_SAMPLES, WIDEST_GAP = 256, 4096
MOST_SAMPLES = 4000
KEPT_VERSIONS, KEPT_DECISIONS = 30, 1000

_MIGRATIONS = (
    """
    CREATE TABLE models (
        gateway TEXT, name TEXT, status BLOB, origin TEXT,
        received INTEGER DEFAULT 0, breaches INTEGER DEFAULT 0, fruitless INTEGER DEFAULT 0,
        PRIMARY KEY (gateway, name));
    CREATE TABLE samples (
        gateway TEXT, name TEXT, id TEXT, number INTEGER, outputs TEXT, place INTEGER, sample BLOB,
        PRIMARY KEY (gateway, name, id));
    CREATE INDEX places ON samples (gateway, name, outputs, place);
    CREATE TABLE versions (
        gateway TEXT, name TEXT, version INTEGER, time REAL, cause TEXT, parent INTEGER,
        origin TEXT, first_sample INTEGER, state TEXT, reason TEXT, message TEXT, confirmed INTEGER,
        bundle BLOB, memory BLOB, PRIMARY KEY (gateway, name, version));
    CREATE INDEX unconfirmed ON versions (confirmed) WHERE NOT confirmed;
    CREATE TABLE decisions (
        gateway TEXT, name TEXT, time REAL, result TEXT, version INTEGER, reason TEXT, scores BLOB);
    CREATE INDEX decisions_by_model ON decisions (gateway, name);
    CREATE TABLE offline_sets (origin TEXT PRIMARY KEY, content BLOB)
    """,
)
_ONE = "gateway = ? AND name = ?"


class Target(NamedTuple):
    """One model on one gateway."""

    gateway: str
    name: str

    def __str__(self) -> str:
        return f"{self.gateway}/{self.name}"


class Progress(NamedTuple):
    status: ModelStatus | None  # the gateway's last word
    origin: str | None  # of the model that the samples are kept for
    received: int  # samples, ever
    breaches: int  # since the last round
    fruitless: int  # rounds in a row that left no new model in service


class Version(NamedTuple):
    version: int
    time: float
    cause: str  # "installed", or that of its deployment
    parent: int | None  # what a rollback returns to
    origin: str | None
    first_sample: int
    state: Literal["installed", "sent", "accepted", "refused", "rolled back"]
    reason: str
    message: str  # the id of the signed message
    confirmed: bool  # the broker has it
    bundle: bytes
    memory: bytes | None

    def contents(self) -> tuple[Bundle, Memory | None]:
        memory = msgspec.msgpack.decode(self.memory, type=Memory) if self.memory else None
        return Bundle.unpack(self.bundle), memory


class Decision(NamedTuple):
    time: float
    result: str
    version: int | None
    reason: str
    scores: dict[str, float]


_VERSION = ", ".join(Version._fields)


def folder_of(site: Site) -> Path:
    """Apart from the gateway's own files, since the two may share a `state_dir`."""
    return site.gateway.state_dir / "retrainer"


class Store:
    """Several processes may share it. Make changes inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self._database = open_database(folder / "retrainer.db", _MIGRATIONS)
        self._run = self._database.execute

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database:
            self._run("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._database.close()

    def targets(self) -> list[Target]:
        return [Target(*row) for row in self._run("SELECT gateway, name FROM models ORDER BY 1, 2")]

    def progress(self, target: Target) -> Progress:
        row = self._run(f"SELECT {', '.join(Progress._fields)} FROM models WHERE {_ONE}", target)
        status, *rest = row.fetchone() or (None, None, 0, 0, 0)
        return Progress(status and msgspec.json.decode(status, type=ModelStatus), *rest)

    def update(self, target: Target, **progress: object) -> None:
        self._run("INSERT OR IGNORE INTO models (gateway, name) VALUES (?, ?)", target)
        if columns := ", ".join(f"{column} = ?" for column in progress):
            self._run(f"UPDATE models SET {columns} WHERE {_ONE}", (*progress.values(), *target))

    def add_sample(self, target: Target, sample: Sample) -> None:
        """A duplicate changes nothing. Each set of outputs is thinned apart, so rare ones stay."""
        progress = self.progress(target)
        group = (*target, repr(sorted(sample.measured)))
        in_group = f"{_ONE} AND outputs = ?"
        (last,) = self._run(f"SELECT max(place) FROM samples WHERE {in_group}", group).fetchone()
        number, place = progress.received + 1, (last or 0) + 1
        row = (*target, sample.id, number, group[-1], place, msgspec.json.encode(sample))
        if not self._run("INSERT OR IGNORE INTO samples VALUES (?,?,?,?,?,?,?)", row).rowcount:
            return
        self.update(target, received=number, breaches=progress.breaches + sample.breach)
        if number % 64 == 0:
            self._thin(target)

    def samples(self, target: Target) -> list[tuple[int, bytes]]:
        query = f"SELECT number, sample FROM samples WHERE {_ONE} ORDER BY number"
        return self._run(query, target).fetchall()

    def forget_samples(self, target: Target) -> None:
        self._run(f"DELETE FROM samples WHERE {_ONE}", target)

    def versions(self, target: Target) -> list[Version]:
        """Newest first."""
        query = f"SELECT {_VERSION} FROM versions WHERE {_ONE} ORDER BY version DESC"
        return [Version(*row) for row in self._run(query, target)]

    def add_version(self, target: Target, version: Version) -> None:
        row = (*target, *version)
        self._run(f"UPDATE versions SET confirmed = 1 WHERE {_ONE}", target)  # superseded
        self._run(f"INSERT OR REPLACE INTO versions VALUES ({','.join('?' * len(row))})", row)
        self.update(target)
        running = status.version if (status := self.progress(target).status) else 0
        self._run(
            f"DELETE FROM versions WHERE {_ONE} AND state != 'installed' AND version != ? "
            "AND version <= ?",
            (*target, running, version.version - KEPT_VERSIONS),
        )

    def update_version(self, target: Target, message: str, **changes: object) -> None:
        columns = ", ".join(f"{column} = ?" for column in changes)
        query = f"UPDATE versions SET {columns} WHERE {_ONE} AND message = ?"
        self._run(query, (*changes.values(), *target, message))

    def unconfirmed(self) -> list[tuple[Target, Version]]:
        query = f"SELECT gateway, name, {_VERSION} FROM versions WHERE NOT confirmed"
        return [(Target(*row[:2]), Version(*row[2:])) for row in self._run(query)]

    def add_decision(self, target: Target, verdict: Verdict, version: int | None) -> None:
        scores = msgspec.msgpack.encode(verdict.scores)
        row = (*target, time.time(), verdict.result, version, verdict.reason, scores)
        self._run("INSERT INTO decisions VALUES (?,?,?,?,?,?,?)", row)
        self._keep_newest("decisions", target, KEPT_DECISIONS)

    def decisions(self, target: Target) -> list[Decision]:
        """Newest first."""
        query = f"SELECT {', '.join(Decision._fields)} FROM decisions WHERE {_ONE} ORDER BY rowid"
        return [
            Decision(when, result, version, reason, msgspec.msgpack.decode(scores))
            for when, result, version, reason, scores in self._run(f"{query} DESC", target)
        ]

    def add_offline_set(self, offline: OfflineSet) -> None:
        row = (offline.origin, msgspec.msgpack.encode(offline))
        self._run("INSERT OR REPLACE INTO offline_sets VALUES (?, ?)", row)

    def offline_set(self, origin: str | None) -> OfflineSet | None:
        row = self._run("SELECT content FROM offline_sets WHERE origin = ?", (origin,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=OfflineSet) if row else None

    def _thin(self, target: Target) -> None:
        query = f"SELECT outputs, max(place) FROM samples WHERE {_ONE} GROUP BY outputs"
        for outputs, newest in self._run(query, target).fetchall():
            self._run(  # place & -place is the largest power of two that divides it
                f"DELETE FROM samples WHERE {_ONE} AND outputs = ? "
                f"AND ? - place >= {DENSE_SAMPLES} * min(place & -place, {WIDEST_GAP})",
                (*target, outputs, newest),
            )
        self._keep_newest("samples", target, MOST_SAMPLES)

    def _keep_newest(self, table: str, target: Target, count: int) -> None:
        self._run(
            f"DELETE FROM {table} WHERE rowid IN "
            f"(SELECT rowid FROM {table} WHERE {_ONE} ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            (*target, count),
        )
