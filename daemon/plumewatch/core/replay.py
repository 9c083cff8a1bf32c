"""Drives the core over recorded readings, as a backlog at full speed."""

import math
from collections.abc import Collection, Iterable, Iterator

from plumewatch.core.plant import Plant, Results
from plumewatch.readings import HOLD, LAST_STAMP, Now, Reading

# No real time passes, and no timestamp is in the gateway's future.
_NOW = Now(wall=LAST_STAMP, monotonic=0.0)


def replay(
    plant: Plant, batches: Iterable[list[Reading]], held: Collection[str] = ()
) -> Iterator[Results]:
    """The `held` tags were recorded only when they changed, so each keeps its last value."""
    plant.resume(_NOW)
    for readings in batches:
        if held and readings:
            holds: list[Reading] = [(HOLD + tag, math.inf, None) for tag in held]
            readings, held = [readings[0], *holds, *readings[1:]], ()
        plant.ingest(readings, _NOW)
        plant.take_records()
        yield plant.collect()
    plant.finish(_NOW)
    yield plant.collect()
