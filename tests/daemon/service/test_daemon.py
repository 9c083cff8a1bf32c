import csv
import json
import os
import signal
import socket
from datetime import UTC, datetime

import pytest

from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon, copy_site, plumewatch, replay
from tests.support.pad import write_pad
from tests.support.payloads import PRODUCERS
from tests.support.sites import toml
from tests.support.station import Station, site_text
from tests.support.timeline import QUIET


def test_a_backlog_gives_exactly_the_alarms_of_replay(tmp_path, broker, mosquitto):
    site = copy_site(write_pad(tmp_path), tmp_path, broker.port)
    readings = tmp_path / "readings.csv"
    expected = [line for line in replay(site, readings) if "/alarm/" in line[0]]
    client = broker.client("plumewatch/#")
    with Daemon(site):
        client.wait_for("/status")
    with readings.open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        stamp = datetime.fromisoformat(row.pop("time")).timestamp()
        for tag, cell in row.items():
            if cell:
                client.publish(f"plant/{tag}", {"value": float(cell), "time": stamp})
    client.flush()
    with Daemon(site):
        client.wait_for("pad/status", lambda status: status["frames"] >= len(rows) - 1)
    heard = [(m.topic, json.loads(m.payload)) for m in client.received if "/alarm/" in m.topic]
    assert sum(topic.endswith("/leak") for topic, _ in expected) >= 4  # two leaks come and go
    assert sorted(heard, key=lambda line: line[0]) == sorted(expected, key=lambda line: line[0])


def test_a_bad_payload_is_counted_and_the_next_reading_still_alarms(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        for payload in (b"{", b"\xff\xfe", b'{"value": "high"}'):
            station.client.publish("plant/A", payload)
        station.raise_high()
        status = station.client.wait_for("test/status", lambda status: status["readings"] == 6)
    assert (status["rejected"], status["active_alarms"]) == (3, 1)
    assert "Traceback" not in station.log
    assert "alarm/yard/high/A ACTIVE: Detector A" in station.log


def test_it_starts_with_no_broker_and_connects_when_one_comes(tmp_path):
    broker, site = Broker(tmp_path), tmp_path / "site.toml"
    site.write_text(site_text(broker.port))
    with Daemon(site) as daemon:
        wait_until(lambda: str(broker.port) in daemon.log)
        with broker:
            assert broker.client("plumewatch/#").wait_for("test/status")["online"]


def test_a_reload_applies_new_settings_and_a_bad_file_keeps_the_old(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        raised, client = station.raise_high(), station.client
        station.rewrite(extra="colour = 3")
        station.process.send_signal(signal.SIGHUP)
        assert "colour" in client.wait_for("test/status", lambda s: s["problems"])["problems"][0]
        station.play(A=500, B=500)
        client.wait_for("yard/high/B")
        station.site.write_text("[half an edit")
        assert "gateway/settings" in station.operate("alarms").stdout

        station.rewrite(high=50)
        station.process.send_signal(signal.SIGHUP)
        client.wait_for("gateway/settings", lambda alarm: not alarm["active"])
        station.play(A=500, C=60)
        assert client.wait_for("yard/high/C")["set_point"] == 50
    assert client.payloads("yard/high/A") == [raised]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_acknowledged_alarm_outlives_a_restart(tmp_path, broker, ending):
    station = Station(tmp_path, broker)
    with station:
        station.raise_high()
        assert station.operate("ack", "yard/high/A").returncode == 0
        assert station.stop(ending) == (0 if ending == signal.SIGTERM else -ending)
        station.client.wait_for("test/status", lambda status: not status["online"])
    with station:
        station.play(A=500)
        alarms = json.loads(station.operate("alarms", "--json").stdout)
    assert alarms["yard/high/A"]["state"] == "acknowledged"
    assert len({alarm["id"] for alarm in station.client.payloads("yard/high/A")}) == 2


def test_a_second_instance_on_the_same_state_is_refused(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        second = plumewatch("run", station.site, timeout=60)
        assert second.returncode == 2
        assert str(tmp_path / "state") in second.stderr
        station.raise_high()


def test_systemd_hears_that_it_is_ready_alive_and_stopping(tmp_path, broker):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        address = f"plumewatch-{broker.port}"
        systemd.bind("\0" + address)
        systemd.settimeout(60)
        words = (word for text in iter(lambda: systemd.recv(4096), b"") for word in text.split())
        with Station(
            tmp_path, broker, env=os.environ | {"NOTIFY_SOCKET": "@" + address}
        ) as station:
            assert b"READY=1" in words
            assert b"WATCHDOG=1" in words
            station.process.terminate()
            assert b"STOPPING=1" in words


def test_replay_reads_the_journal_of_a_running_daemon(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        station.play(3)
        raised = station.raise_high()
        station.play(3)
        station.client.wait_for("yard/high/A", lambda alarm: not alarm["active"])
        found = replay(station.site, tmp_path / "state")
        after = datetime.fromtimestamp(station.stamp, UTC).isoformat()
        nothing = station.operate("replay", tmp_path / "state", "--from", after)
    assert [alarm for _, alarm in found] == station.client.payloads("yard/high/A")
    assert found[0][1] == raised
    assert nothing.returncode
    assert "no readings of this site for that time" in nothing.stderr


def test_sparkplug_data_by_alias_that_was_queued_during_a_restart_is_read(tmp_path, broker):
    producer, station = PRODUCERS["sparkplug"], Station(tmp_path, broker)
    text = station.site.read_text().replace(
        '{ topic = "plant/#", format = "json" }', toml(producer.input)
    )
    station.site.write_text(text)
    with station:
        for message in producer.greet(QUIET, station.stamp):
            station.client.publish(*message)
        station.client.wait_for("test/status", lambda status: status["readings"])
        station.stop()
        for message in producer.publish({"A": 500.0}, station.stamp + 1):
            station.client.publish(*message)
        station.client.flush()
        station.start()
        assert station.client.wait_for("yard/high/A")["value"] == 500
