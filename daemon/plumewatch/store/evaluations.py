"""Each area's evaluation at earlier frames, from which late readings are run."""

import sqlite3
from typing import NamedTuple

THINNING = 4  # neighbours lie at least their age over this apart


class StoredEvaluation(NamedTuple):
    name: str
    frame: int  # the last that it has taken
    meaning: str  # the settings and the timeline under which it holds
    segment: int  # of the journal, which must still have what came after
    state: bytes


def write(database: sqlite3.Connection, each: StoredEvaluation, first_segment: int) -> None:
    """It replaces those that are later, since they were made without some reading."""
    database.execute(
        "DELETE FROM evaluations WHERE name = ? AND (frame >= ? OR meaning != ? OR segment < ?)",
        (each.name, each.frame, each.meaning, first_segment),
    )
    rows = database.execute("SELECT frame FROM evaluations WHERE name = ? ORDER BY 1", (each.name,))
    frames = [frame for (frame,) in rows]
    kept = frames[0] if frames else 0
    for frame in frames[1:]:
        if (frame - kept) * THINNING < each.frame - frame:
            database.execute(
                "DELETE FROM evaluations WHERE name = ? AND frame = ?", (each.name, frame)
            )
        else:
            kept = frame
    database.execute("INSERT INTO evaluations VALUES (?, ?, ?, ?, ?)", each)


def last_before(
    database: sqlite3.Connection, name: str, frame: int, meaning: str, first_segment: int
) -> StoredEvaluation | None:
    row = database.execute(
        "SELECT * FROM evaluations WHERE name = ? AND frame < ? AND meaning = ? AND segment >= ? "
        "ORDER BY frame DESC LIMIT 1",
        (name, frame, meaning, first_segment),
    ).fetchone()
    return StoredEvaluation._make(row) if row else None
