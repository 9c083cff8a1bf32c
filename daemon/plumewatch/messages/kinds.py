"""The type of each kind of alarm."""

from plumewatch.messages import alarms
from plumewatch.messages.alarms import Alarm
from plumewatch.messages.leak import LeakAlarm
from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.site.schema import AlarmKind

ALARM_TYPES: dict[AlarmKind, type[Alarm]] = {
    alarm.KIND: alarm
    for alarm in (
        LeakAlarm,
        AccuracyAlarm,
        alarms.BlindAlarm,
        alarms.FaultAlarm,
        alarms.GatewayAlarm,
        alarms.HighAlarm,
        alarms.HighHighAlarm,
        alarms.InhibitAlarm,
    )
}
