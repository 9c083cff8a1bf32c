"""Time stamps, as devices and tables write them. Every failure is a ValueError."""

from datetime import UTC, datetime, tzinfo

from plumewatch.readings import LAST_STAMP


def checked(stamp: float) -> float:
    if not 0 <= stamp < LAST_STAMP:
        raise ValueError("the time is outside the years 1970 to 9998")
    return stamp


def from_epoch(number: float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds, which size tells apart after 1973."""
    if number < 1e11:
        return float(checked(number))
    per_second = 1e3 if number < 1e14 else 1e6 if number < 1e17 else 1e9
    return checked(min(number, 1e30) / per_second)  # JSON's integers can overflow a float


def local_stamps(moment: datetime, zone: tzinfo) -> tuple[float, float]:
    """What a local time may mean.

    The first is earlier in the hour that the clocks repeat, and later in the one they skip.
    """
    return (
        moment.replace(tzinfo=zone, fold=0).timestamp(),
        moment.replace(tzinfo=zone, fold=1).timestamp(),
    )


def from_payload(time: object, zone: tzinfo | None, arrival: float) -> float | None:
    """An epoch number or ISO 8601 text. None where the device says that it has no time."""
    if time is None:
        return None
    if isinstance(time, bool) or not isinstance(time, str | int | float):
        raise ValueError("the time is neither text nor a number")
    if not isinstance(time, str) or time.replace(".", "", 1).isdecimal():
        return from_epoch(float(time) if isinstance(time, str) else time)
    moment = datetime.fromisoformat(time.strip().upper())
    if moment.tzinfo is not None:
        return checked(moment.timestamp())
    if moment.year == 1970:  # a local clock that has not been set yet
        return None
    meanings = local_stamps(moment, zone or UTC)
    return checked(min(meanings, key=lambda stamp: abs(stamp - arrival)))
