import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from plumewatch.mqtt.link import WINDOW
from plumewatch.service import control
from plumewatch.store.store import FILE
from tests.faults import disk
from tests.faults.column import COLUMN, install_column, send_column
from tests.faults.rig import Rig
from tests.faults.yard import Yard
from tests.support import surrogates
from tests.support.broker import wait_until

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, Yard(0, period=60)) as rig:
        yield rig


@pytest.fixture
def mounted(tmp_path):
    """Runs the daemon with a mount on its state folder that no other process has."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs user namespaces")
    (tmp_path / "state").mkdir()
    script = 'mount {} "$0" && exec "$@"'
    return lambda how: [*UNSHARE, "sh", "-c", script.format(how), tmp_path / "state"]


def storage_alarm(rig, active=True):
    return rig.consumer.wait_for("gateway/storage", lambda alarm: alarm["active"] == active)


@pytest.mark.skipif(not disk.STRACE, reason="needs strace")
def test_whichever_system_call_fails_the_store_is_consistent(tmp_path):
    assert disk.fail_each_call(tmp_path, every=97).keys() == disk.FAULTS.keys()


def test_on_a_full_disk_alarms_are_published_and_later_stored(rig, mounted):
    rig.start(wrapper=mounted("-t tmpfs -o size=2m tmpfs"))
    filler = Path(f"/proc/{rig.process.pid}/root{rig.folder}/state/filler")
    with suppress(OSError):
        filler.write_bytes(bytes(3_000_000))
    rig.sound("D2")
    assert "disk is full" in storage_alarm(rig)["message"]
    rig.sound("D3")
    filler.unlink()
    storage_alarm(rig, active=False)
    assert b"alarm/yard/high/D3" in filler.with_name(f"{FILE}-wal").read_bytes()


def test_on_a_read_only_disk_alarms_carry_on_from_the_stored_state(rig, mounted):
    rig.start()
    raised = rig.sound("D2")
    rig.daemon.process.kill()
    rig.daemon.process.wait()
    rig.start(wrapper=mounted('--bind -o ro "$0"'))
    assert "cannot write" in storage_alarm(rig)["message"]
    rig.sensors.publish("plant/D2", 900)
    rig.sound("D3")
    assert all(alarm == raised for alarm in rig.consumer.payloads("high/D2"))


def test_a_corrupt_store_is_set_aside_and_the_daemon_runs_on(rig):
    rig.start()
    rig.sound("D2")
    rig.daemon.stop()
    store = rig.folder / "state" / FILE
    damaged = store.read_bytes()[:4096] + b"\xa5" * (store.stat().st_size - 4096)
    store.write_bytes(damaged)
    rig.daemon.start()
    assert f"{FILE}.corrupt-1" in storage_alarm(rig)["message"]
    rig.sound("D3")
    assert store.with_name(f"{FILE}.corrupt-1").read_bytes() == damaged

    rig.consumer.wait_for("yard/high/D2", lambda alarm: alarm["unconfirmed"])
    assert rig.retained()["yard/high/D2"]["active"]
    for frames in range(1, 5):
        rig.sensors.publish("plant/D2", {"value": 0, "time": time.time() + 60 * frames})
    rig.consumer.wait_for("yard/high/D2", lambda alarm: not alarm["active"])


def test_a_full_outbox_sheds_predictions_then_samples_and_keeps_alarms(tmp_path):
    install_column(tmp_path)
    yard = Yard(0, period=60)
    with Rig(tmp_path, yard, COLUMN) as rig:
        site = rig.path.read_text()
        rig.path.write_text(site.replace("[broker]", "outbox_limit = 50\n[broker]"))
        rig.start()
        rig.link.lose("up")
        for detector in range(2, 11):
            rig.sensors.publish(f"plant/D{detector}", 900)
        for n, row in enumerate(surrogates.plant(300)):
            send_column(rig.sensors, row, yard.stamp(n))
        rig.sensors.publish("plant/D0", 900)
        alarms = partial(control.ask, tmp_path / "state", control.ListAlarms(), dict)
        wait_until(lambda: "alarm/yard/high/D0" in alarms())
        rig.link.cut()
        rig.link.mend()
        status = rig.wait_for_status()
        rig.consumer.wait_for("sample", lambda sample: yard.frame_of(sample) == 298)
        assert len({name for name, _ in rig.alarms() if "high" in name}) == 10
        assert status["outbox"] <= 50 + WINDOW + len(alarms())  # a new connection repeats those
        assert status["dropped"]["prediction shed"] > status["dropped"]["sample shed"] - 50 > 100
        assert len(rig.consumer.payloads("prediction")) < len(rig.consumer.payloads("sample"))
