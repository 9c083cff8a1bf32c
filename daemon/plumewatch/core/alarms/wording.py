"""The fault, blind and inhibit alarms, in words that an operator can act on."""

from plumewatch.messages.alarms import BlindAlarm, Fault, FaultAlarm, InhibitAlarm
from plumewatch.readings import utc

TAGS_NAMED = 5
_ADVICE: dict[Fault, str] = {
    "stale": "Nothing new from {}: check power, the link and the clock.",
    "bad quality": "Bad readings from {}: check for a fault at the instrument.",
    "stuck": "The value has frozen on {}: test or restart.",
    "calibrating": "Left in calibration: {}.",
    "clock": "Wrong clock on {}: readings are still used, but set the time.",
    "drift": "A steady offset on {}: check for gas there, then set the zero.",
    "over range": "A high current from {} may mean over-range or a fault, and is read as gas.",
}


def fault_alarm(name: str, faults: dict[str, Fault], stamp: float) -> FaultAlarm:
    text = f"Instrument fault in {name}. {_advice(faults)}"
    return FaultAlarm(
        time=utc(stamp),
        active=bool(faults),
        message=text if faults else f"All instruments in {name} work again.",
        faults=faults,
    )


def blind_alarm(
    area: str, working: int, needed: int, faults: dict[str, Fault], stamp: float
) -> BlindAlarm:
    text = (
        f"A leak in {area} could be missed: {working} detectors work and {needed} are needed. "
        f"Watch it by other means. {_advice(faults)}"
    )
    return BlindAlarm(
        time=utc(stamp),
        active=working < needed,
        message=text.strip() if working < needed else f"Enough detectors watch {area} again.",
        working=working,
        needed=needed,
        faults=faults,
    )


def inhibit_alarm(area: str, tag: str, active: bool, until: float, stamp: float) -> InhibitAlarm:
    state = "is inhibited and raises no alarm" if active else "is back in service"
    return InhibitAlarm(
        time=utc(stamp),
        active=active,
        message=f"Detector {tag} in {area} {state}.",
        tag=tag,
        until=utc(until),
    )


def _advice(faults: dict[str, Fault]) -> str:
    sentences = []
    for fault, sentence in _ADVICE.items():
        if tags := [tag for tag, found in faults.items() if found == fault]:
            more = f" and {len(tags) - TAGS_NAMED} more" if len(tags) > TAGS_NAMED else ""
            sentences.append(sentence.format(", ".join(tags[:TAGS_NAMED]) + more))
    return " ".join(sentences)
