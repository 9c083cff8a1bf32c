"""The journal as a recording for `replay`. A running daemon is not disturbed."""

import math
from collections.abc import Iterator
from pathlib import Path

from plumewatch.core.plant import Plant
from plumewatch.core.records import Channel, Placed
from plumewatch.errors import UserError
from plumewatch.readings import HOLD, Reading
from plumewatch.store.journal import FOLDER, segments_in
from plumewatch.store.journal_reader import in_time_order


class JournalRecording:
    """Batches of readings, oldest first, at the times where the daemon placed them."""

    def __init__(
        self, folder: Path, plant: Plant, since: float | None, until: float | None
    ) -> None:
        self._has_holds = plant.site.has_holds
        self._folder = folder.parent if folder.name == FOLDER else folder
        self._segments = list(segments_in(self._folder))
        if not self._segments:
            raise UserError(
                f"{folder} holds no journal that can be read. Give the daemon's state folder, "
                "with sudo if it runs as a service."
            )
        self._channels = list({tag: (owner, tag) for owner, tag in plant.channels}.values())
        self._span = since or 0.0, until or math.inf
        self.notes = ["Operators' commands, such as inhibits, are not replayed."]

    def __iter__(self) -> Iterator[list[Reading]]:
        slots = {channel: slot for slot, channel in enumerate(self._channels)}
        names = [(tag, HOLD + tag) for _, tag in self._channels]
        is_empty = True
        for placed in filter(None, in_time_order(self._segments, slots, *self._span)):
            if is_empty and self._has_holds:
                placed[:0] = self._held_at_start(slots)
            is_empty = False
            yield [(names[slot][is_hold], value, at) for slot, value, at, is_hold in placed]
        if is_empty:
            raise UserError(
                f"the journal in {self._folder} has no readings of this site for that time."
            )

    def _held_at_start(self, slots: dict[Channel, int]) -> list[Placed]:
        since, values, until = self._span[0], dict[int, float](), dict[int, float]()
        for placed in in_time_order(self._segments, slots, 0.0, since):
            values |= {slot: value for slot, value, _, is_hold in placed if not is_hold}
            until |= {slot: at + seconds for slot, seconds, at, is_hold in placed if is_hold}
        held = [slot for slot in values if until.get(slot, since) > since]
        return [
            *((slot, values[slot], since, False) for slot in held),
            *((slot, until[slot] - since, since, True) for slot in held),
        ]
