"""Holds what a consumer heard against the readings, the releases and the daemon's own history."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import msgspec
import numpy as np

from plumewatch.store.store import FILE
from tests.faults.rig import LAST_WORD
from tests.faults.yard import CYCLE, GASES, HIGH_PPM, QUIET

WRONGS = ("lost", "out of order", "altered", "falsely cleared", "raised twice", "spurious")


def audit(rig, leaks=True):
    """Counts, for the yard and the gateway. Each of WRONGS should be 0."""
    heard = [(name, a) for name, a in rig.alarms() if name.startswith(("yard/", "gateway/"))]
    firsts = {alarm["id"]: (name, alarm) for name, alarm in reversed(heard)}
    by_name = defaultdict(list)
    for identity in dict.fromkeys(alarm["id"] for _, alarm in heard):
        name, alarm = firsts[identity]
        by_name[name].append(alarm)

    found = Counter(dict.fromkeys(WRONGS, 0), alarms=len(firsts), repeats=len(heard) - len(firsts))
    found["altered"] = sum(alarm != firsts[alarm["id"]][1] for _, alarm in heard)
    found["lost"] = len(_recorded_ids(rig) - firsts.keys())
    retained = rig.retained()
    for name, alarms in by_name.items():
        found["out of order"] += sum(a["sequence"] != n for n, a in enumerate(alarms, 1))
        found["out of order"] += retained.get(name) != alarms[-1]
    for column, tag in enumerate(GASES):
        found.update(_audit_set_point(rig.yard, column, by_name.pop(f"yard/high/{tag}", [])))
    leak_alarms = by_name.pop("yard/leak", [])
    if leaks:
        found.update(_audit_leaks(rig, leak_alarms))
    found["spurious"] = sum(map(len, by_name.values()))
    return dict(found)


def assert_sound(found):
    assert found["alarms"] > 10
    assert {wrong: found[wrong] for wrong in WRONGS} == dict.fromkeys(WRONGS, 0)


def undisturbed(rig, ending):
    """The payloads that the core gives on a topic when nothing goes wrong."""
    publications = rig.yard.undisturbed(rig.site)
    return [json.loads(msgspec.json.encode(m)) for t, m in publications if t.endswith(ending)]


def _recorded_ids(rig):
    with closing(sqlite3.connect(rig.site.gateway.state_dir / FILE)) as database:
        rows = database.execute("SELECT payload FROM history WHERE topic LIKE 'alarm/yard/%'")
        return {json.loads(payload)["id"] for (payload,) in rows}


def _changes(yard, alarms):
    """(frame, active) each time that `active` changes."""
    active = False
    for alarm in alarms:
        if alarm["active"] != active:
            active = alarm["active"]
            yield yard.frame_of(alarm), active


def _audit_set_point(yard, column, alarms):
    high = yard.values[:, column] >= HIGH_PPM
    covered, found, reached = np.zeros_like(high), Counter(), -1
    for frame, active in _changes(yard, (a for a in alarms if a["value"] != LAST_WORD)):
        covered[frame:] = active
        found["raised twice"] += active and frame <= reached
        found["falsely cleared"] += not active and bool(high[frame])
        reached = frame
    found["lost"] = int((high & ~covered).sum())
    return found


def _audit_leaks(rig, alarms):
    """The model may miss a leak, or clear too soon, with no fault at all: that is not counted.

    Nor is a late clear, whose time varies by half an hour with the frames that were seen. Any
    clear that the daemon did decide on is in its history, and must have been heard.
    """

    def tally(alarms):
        changes = list(_changes(rig.yard, alarms))
        raised = Counter((frame - QUIET) // CYCLE for frame, active in changes if active)
        early = Counter(f // CYCLE for f, active in changes if not active and f % CYCLE >= QUIET)
        return raised, early

    raised, early = tally(alarms)
    due, due_early = tally(undisturbed(rig, "/leak"))
    assert due, "the model noticed no leak, so there is nothing to compare"
    return {
        "leaks": len(due),
        "lost": len(due.keys() - raised.keys()),
        "raised twice": (raised - due).total(),
        "falsely cleared": (early - due_early).total(),
    }
