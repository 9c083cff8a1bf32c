import signal

import numpy as np
import pytest

from plumewatch.messages.commands import Command
from plumewatch.service import control
from tests.faults import crashes
from tests.faults.audit import assert_sound, audit, undisturbed
from tests.faults.column import COLUMN, deploy, install_column, send_column
from tests.faults.rig import LAST_WORD, Rig
from tests.faults.yard import CYCLE, GASES, QUIET, Yard
from tests.support import surrogates
from tests.support.broker import wait_until


def test_kills_during_a_leak_lose_no_alarm(tmp_path):
    assert_sound(crashes.kills(tmp_path, 5))


def test_broker_restarts_and_cut_links_lose_no_alarm(tmp_path):
    assert_sound(crashes.outages(tmp_path, 3))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_restart_in_mid_leak_every_message_equals_replays(tmp_path, how):
    with Rig(tmp_path, Yard(1)) as rig:
        rig.start()
        rig.send((QUIET + CYCLE) // 2)
        rig.consumer.wait_for("yard/leak")
        rig.daemon.stop(how)
        rig.send(20)
        rig.daemon.start()
        rig.finish()
        for name in ("leak", *(f"high/{tag}" for tag in GASES)):
            heard = {a["id"]: a for a in rig.consumer.payloads(f"yard/{name}")}.values()
            before_last_word = [alarm for alarm in heard if alarm.get("value") != LAST_WORD]
            assert before_last_word == undisturbed(rig, f"yard/{name}")
        assert_sound(audit(rig))

        # The audit can fail.
        rig.consumer.received[:] = [m for m in rig.consumer.received if b'nce":2,' not in m.payload]
        found = audit(rig)
        assert found["lost"]
        assert found["out of order"]


def test_what_operators_and_retraining_did_outlives_a_kill(tmp_path):
    install_column(tmp_path)
    rows = surrogates.plant(30) + np.array([0, 0, 0, 0.8, 0])
    yard, bundle = Yard(0, period=60), surrogates.shifted_bundle(0.1)

    def order(action, target, seconds=None):
        command = Command(action=action, target=target, who="Ana", why="test", duration_s=seconds)
        control.ask(tmp_path / "state", control.Obey(command), object)

    def send_rows(first, last):
        for n in range(first, last):
            send_column(rig.sensors, rows[n], yard.stamp(n))
        wait_until(lambda: len({s["id"] for s in rig.consumer.payloads("sample")}) >= last - 1)

    with Rig(tmp_path, yard, COLUMN) as rig:
        rig.start()
        deploy(rig, "column", bundle)
        send_rows(0, 20)
        for tag in ("D2", "D3"):
            rig.sound(tag)
        order("ack", "yard/high/D2")
        order("shelve", "yard/high/D3", 3600)
        order("inhibit", "D4", 3600)
        before = control.ask(tmp_path / "state", control.ListAlarms(), dict)
        with rig.reconnecting():
            rig.restart(signal.SIGKILL)
        rig.sensors.publish("plant/D4", 900)
        send_rows(20, 30)
        assert control.ask(tmp_path / "state", control.ListAlarms(), dict) == before
        last = rig.consumer.payloads("prediction")[-1]

    assert [before[f"alarm/yard/high/{t}"]["state"] for t in ("D2", "D3")] == [
        "acknowledged",
        "shelved",
    ]
    unbroken = surrogates.column_of(surrogates.play(surrogates.monitor(bundle), rows[:29]))
    assert (last["model"], last["values"]["purity"]) == (2, pytest.approx(unbroken[-1]))
    assert last["values"] != last["raw"]
