"""Carries out an operator's command, and makes the record of it."""

from collections.abc import Mapping

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.watches.area import AreaWatch
from plumewatch.errors import UserError, did_you_mean
from plumewatch.messages.base import GATEWAY, Publication, message_id
from plumewatch.messages.commands import Action, Command
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import Now, utc

LONGEST_HOURS = {"shelve": 7 * 24, "inhibit": 24}
MAX_CLOSES = 100


def carry_out(
    command: Command,
    books: Mapping[str, AlarmBook],
    areas: Mapping[str, AreaWatch],
    leaks: LeakMonitor,
    now: Now,
) -> Publication:
    leak_areas = {f"{name}/leak": watch for name, watch in areas.items()}
    if command.action == "inhibit":
        _inhibit(command.target, _duration(command), areas, now)
    elif command.action == "close":
        _close(command, leak_areas, leaks, now)
    elif command.action == "ack":
        book, topic = _alarm(command.target, books)
        book.acknowledge(topic)
    else:
        seconds = _duration(command)
        # Planned venting is shelved beforehand, perhaps before the area's first leak.
        if watch := leak_areas.get(command.target):
            quiet = LeakAlarm(time=utc(now.wall), active=False, message="No leak.")
            watch.book.open(watch.leak_topic, quiet)
        book, topic = _alarm(command.target, books)
        book.shelve(topic, seconds, now)
    action = Action(
        id=message_id(command, now),
        time=utc(now.wall),
        action=command.action,
        target=command.target,
        who=command.who,
        why=command.why,
        duration_s=command.duration_s,
    )
    return Publication(Action.TOPIC, action, GATEWAY)


def _alarm(name: str, books: Mapping[str, AlarmBook]) -> tuple[AlarmBook, str]:
    if (book := books.get(name.partition("/")[0])) and (topic := book.topic_of(name)):
        return book, topic
    names = (topic.removeprefix("alarm/") for book in books.values() for topic in book.entries)
    raise UserError(f"no alarm {name!r} has been raised.{did_you_mean(name, names)}")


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
    command: Command, leak_areas: Mapping[str, AreaWatch], leaks: LeakMonitor, now: Now
) -> None:
    if (watch := leak_areas.get(command.target)) is None:
        hint = did_you_mean(command.target, leak_areas)
        raise UserError(f"only a leak alarm can be closed, and {command.target!r} is none.{hint}")
    if not watch.book.is_raised(watch.leak_topic):
        raise UserError(f"{command.target} is not waiting: there is nothing to close.")
    _require_reason(command)
    leaks.watches[watch.name].close(watch.working)
    if (index := watch.state.panel.index) is not None:
        end = (index + 1) * watch.area.period_s
        watch.state.closes = [*watch.state.closes[1 - MAX_CLOSES :], end]
    text = f"Closed by {command.who}, who checked the area: {command.why}"
    closed = LeakAlarm(time=utc(now.wall), active=False, message=text)
    watch.book.report(watch.leak_topic, closed, is_seen=True)


def _inhibit(tag: str, seconds: float, areas: Mapping[str, AreaWatch], now: Now) -> None:
    places = [
        (watch, detector.tag) for watch in areas.values() for detector in watch.area.detectors
    ]
    if tag not in (tags := [known for _, known in places]):
        raise UserError(f"there is no detector {tag!r}.{did_you_mean(tag, tags)}")
    for watch, known in places:
        if known == tag:
            watch.inhibit(tag, seconds, now)
