import time
from datetime import datetime

from tests.faults.clock import WallClock, needs_faketime
from tests.faults.rig import ROOT, Rig
from tests.faults.yard import TAGS, Yard
from tests.support.broker import wait_until

DAY = 86_400
PERIOD = 1


@needs_faketime
def test_clock_steps_stall_no_frame_clear_no_alarm_and_stop_no_daily_job(tmp_path):
    clock, midnight = WallClock(tmp_path), time.time() // DAY * DAY
    clock.set(1000)
    with Rig(tmp_path, Yard(0, period=PERIOD), "stale_s = 600") as rig:
        summaries = rig.broker.user("consumer", ROOT + "summary")
        rig.start(clock.env)

        def report(**changes):
            """Readings with no stamps, which are placed by the gateway's clock."""
            for tag, value in (dict.fromkeys(TAGS, 2.0) | {"D0": 900} | changes).items():
                rig.sensors.publish(f"plant/{tag}", value + time.monotonic() % 0.1)
            time.sleep(0.1)

        def raise_and_clear(tag):
            """Only a frame that closes can clear an alarm."""
            report(**{tag: 900})
            wait_until(lambda: report() or len(rig.consumer.payloads(f"high/{tag}")) == 2)
            return datetime.fromisoformat(rig.consumer.payloads(f"high/{tag}")[0]["time"])

        assert raise_and_clear("D1").year == 1970
        for tag, day in (("D2", midnight), ("D3", midnight - 400 * DAY)):
            days = len(summaries.received)
            clock.set(day - 3)
            raise_and_clear(tag)
            wait_until(lambda days=days: report() or len(summaries.received) > days)
            ended = datetime.fromisoformat(summaries.payloads("summary")[-1]["time"])
            assert 0 <= ended.timestamp() - day < 60
        assert len(summaries.received) == 2
        assert [alarm["active"] for alarm in rig.consumer.payloads("high/D0")] == [True]
        assert "ERROR" not in rig.daemon.log
