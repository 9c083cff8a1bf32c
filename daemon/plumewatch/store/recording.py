"""The journal as a recording for `replay`. A running daemon is not disturbed."""

import math
from collections.abc import Iterator
from pathlib import Path

from plumewatch.core.records import Channel
from plumewatch.errors import UserError
from plumewatch.readings import HOLD, Reading
from plumewatch.store.journal import FOLDER, segments_in
from plumewatch.store.journal_reader import in_time_order


class JournalRecording:
    """Batches of readings, oldest first, at the times where the daemon placed them."""

    def __init__(
        self, folder: Path, channels: list[Channel], since: float | None, until: float | None
    ) -> None:
        self._folder = folder.parent if folder.name == FOLDER else folder
        self._segments = list(segments_in(self._folder))
        if not self._segments:
            raise UserError(
                f"{folder} holds no journal that can be read. Give the daemon's state folder, "
                "with sudo if it runs as a service."
            )
        self._channels = list({tag: (owner, tag) for owner, tag in channels}.values())
        self._span = since or 0.0, until or math.inf
        self.notes = ["Operators' commands, such as inhibits, are not replayed."]

    def __iter__(self) -> Iterator[list[Reading]]:
        slots = {channel: slot for slot, channel in enumerate(self._channels)}
        names = [(tag, HOLD + tag) for _, tag in self._channels]
        is_empty = True
        for placed in filter(None, in_time_order(self._segments, slots, *self._span)):
            is_empty = False
            yield [(names[slot][is_hold], value, at) for slot, value, at, is_hold in placed]
        if is_empty:
            raise UserError(
                f"the journal in {self._folder} has no readings of this site for that time."
            )
