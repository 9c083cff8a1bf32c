"""Holds what a consumer heard against the readings, the releases and the daemon's own history."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import msgspec
import numpy as np

from plumewatch.store.store import FILE
from tests.faults.rig import LAST_WORD
from tests.faults.yard import GASES, HIGH_PPM

WRONGS = (
    "lost",
    "out of order",
    "altered",
    "falsely cleared",
    "cleared late",
    "raised twice",
    "spurious",
)
CLEAR_WITHIN_S = 1800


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
    return [json.loads(msgspec.json.encode(m)) for t, m, _ in publications if t.endswith(ending)]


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
    """Each leak is raised once while it lasts, and cleared within half an hour of its end."""
    yard, found = rig.yard, Counter(leaks=len(rig.yard.releases))
    active = np.zeros(yard.frames, bool)
    for frame, is_active in _changes(yard, alarms):
        active[frame:] = is_active
    for release in yard.releases:
        during = active[release.start : release.end]
        found["lost"] += not during.any()
        found["falsely cleared"] += int((np.diff(during.astype(int)) < 0).sum())
        found["cleared late"] += bool(active[release.end + round(CLEAR_WITHIN_S / yard.period) - 1])
    raised = int((np.diff(active.astype(int), prepend=0) > 0).sum())
    found["raised twice"] = max(raised - len(yard.releases), 0)
    return found
