import msgspec
import pytest
from msgspec.structs import replace

from plumewatch.core.frames import AreaFrame
from plumewatch.core.plant import Results
from plumewatch.messages.base import Publication
from plumewatch.messages.leak import LeakAlarm
from plumewatch.page.recorder import LIVE, Recorder
from plumewatch.readings import utc
from plumewatch.store.history import Record
from tests.support.timeline import small_site

TOPIC = "alarm/yard/leak"


def frames(area, count):
    return Results([], [AreaFrame(area, 60.0 * n, 0, [2.0] * 4, 1.0, 0.0) for n in range(count)])


@pytest.mark.parametrize("count", [1, 30])
def test_a_long_run_stays_within_the_budget_however_many_areas_share_it(count):
    site, budget = small_site(), LIVE._replace(values=8000, trend_values=3000)
    areas = tuple(replace(site.areas[0], name=f"a{n}") for n in range(count))
    recorder = Recorder(replace(site, areas=areas), budget)
    for area in areas:
        recorder.record(frames(area.name, 1200))
    kept = [past.readings.since(0) for past in recorder.areas.values()]
    assert 0 < sum(len(each.times) + len(each.values) for each in kept) <= 4 * budget.values
    assert len(kept[0].values) <= 4 * budget.trend_values


def test_a_reload_keeps_a_trend_unless_its_columns_change():
    recorder = Recorder(small_site(), LIVE)
    recorder.record(frames("yard", 3))
    recorder.adopt(small_site(detector={"high": 50}))
    assert recorder.areas["yard"].readings.span == (0, 120)
    recorder.adopt(small_site(detector={"tag": "Z"}))
    assert recorder.areas["yard"].readings.span is None


def test_after_a_restart_an_alarm_dates_from_its_last_raise():
    states = [True, False, True, True, True]
    alarms = [LeakAlarm(time=utc(n), active=on, message="") for n, on in enumerate(states)]
    history = [Record(n, TOPIC, msgspec.Raw(msgspec.json.encode(a))) for n, a in enumerate(alarms)]
    recorder = Recorder(small_site(), LIVE)
    recorder.recall([Publication(TOPIC, alarms[-1], "yard")], history[::-1])
    assert recorder.raised == {TOPIC: utc(2)}
