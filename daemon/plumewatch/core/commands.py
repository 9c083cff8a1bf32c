"""Carries out an operator's command, and makes the record of it."""

from collections.abc import Collection

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.watches.area import AreaWatch
from plumewatch.errors import UserError, did_you_mean
from plumewatch.messages.base import Publication, message_id
from plumewatch.messages.commands import Action, Command
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import Now, utc

LONGEST_HOURS = {"shelve": 7 * 24, "inhibit": 24}


def carry_out(
    command: Command, book: AlarmBook, areas: Collection[AreaWatch], leaks: LeakMonitor, now: Now
) -> Publication:
    if command.action == "ack":
        book.acknowledge(command.target)
    elif command.action == "close":
        _close(command, book, areas, leaks, now)
    elif command.action == "shelve":
        seconds, topic = _duration(command), f"alarm/{command.target}"
        if topic in (LeakAlarm.TOPIC.format(area=area.name) for area in areas):
            # Planned venting is shelved beforehand, perhaps before the area's first leak.
            book.open(topic, LeakAlarm(time=utc(now.wall), active=False, message="No leak."))
        book.shelve(command.target, seconds, now)
    else:
        _inhibit(command.target, _duration(command), areas, now)
    action = Action(
        id=message_id(command, now),
        time=utc(now.wall),
        action=command.action,
        target=command.target,
        who=command.who,
        why=command.why,
        duration_s=command.duration_s,
    )
    return Publication(Action.TOPIC, action)


def _duration(command: Command) -> float:
    hours = LONGEST_HOURS[command.action]
    if command.duration_s is None or command.duration_s > hours * 3600:
        raise UserError(f"`{command.action}` needs a duration, of {hours} hours at most.")
    if command.duration_s:
        _require_reason(command)
    return command.duration_s


def _require_reason(command: Command) -> None:
    if not command.why.strip():
        raise UserError(f"`{command.action}` needs a reason, for the record.")


def _close(
    command: Command, book: AlarmBook, areas: Collection[AreaWatch], leaks: LeakMonitor, now: Now
) -> None:
    topic, by_name = f"alarm/{command.target}", {f"{watch.name}/leak": watch for watch in areas}
    if (watch := by_name.get(command.target)) is None:
        hint = did_you_mean(command.target, by_name)
        raise UserError(f"only a leak alarm can be closed, and {command.target!r} is none.{hint}")
    if not book.is_raised(topic):
        raise UserError(f"{command.target} is not waiting: there is nothing to close.")
    _require_reason(command)
    leaks.close(watch.name, watch.working)
    text = f"Closed by {command.who}, who checked the area: {command.why}"
    book.report(topic, LeakAlarm(time=utc(now.wall), active=False, message=text), is_seen=True)


def _inhibit(tag: str, seconds: float, areas: Collection[AreaWatch], now: Now) -> None:
    places = [(w, slot, d.tag) for w in areas for slot, d in enumerate(w.area.detectors)]
    tags = [known for _, _, known in places]
    if tag not in tags:
        raise UserError(f"there is no detector {tag!r}.{did_you_mean(tag, tags)}")
    for watch, slot, known in places:
        if known == tag:
            watch.inhibit(slot, seconds, now)
