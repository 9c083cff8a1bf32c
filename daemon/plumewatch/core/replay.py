"""Drives the core over recorded readings, as a backlog at full speed."""

from collections.abc import Iterable, Iterator

from plumewatch.core.plant import Plant, Results
from plumewatch.readings import LAST_STAMP, Now, Reading

# No real time passes, and no stamp is in the gateway's future.
_NOW = Now(wall=LAST_STAMP, monotonic=0.0)


def replay(plant: Plant, batches: Iterable[list[Reading]]) -> Iterator[Results]:
    for readings in batches:
        plant.ingest(readings, _NOW)
        yield plant.collect()
    plant.finish(_NOW)
    yield plant.collect()
