import csv
import io
import stat

from tests.support.daemon import plumewatch
from tests.support.station import Station, site_text

ACK = {"action": "ack", "target": "yard/high/A", "who": "scada"}


def test_operators_commands_are_carried_out_and_recorded(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        assert stat.S_IMODE((tmp_path / "state/control.sock").stat().st_mode) == 0o600
        station.raise_high()
        assert "Detector A in yard reads 500 ppm" in station.operate("alarms").stdout
        for order in (
            ("ack", "yard/high/A", "--why", '=HYPERLINK("x")'),
            ("shelve", "yard/high/A", "--for", "8h", "--why", "spare on order"),
            ("inhibit", "B", "--for", "15m", "--why", "bump test"),
        ):
            assert station.operate(*order, "--who", "sam").returncode == 0
        station.play(A=500, B=900, C=900)
        station.client.wait_for("yard/high/C")
        rows = list(csv.DictReader(io.StringIO(station.operate("history", "--csv").stdout)))
    assert not station.client.payloads("yard/high/B")
    states = [alarm["state"] for alarm in station.client.payloads("yard/high/A")]
    assert states == ["unacknowledged", "acknowledged", "shelved"]
    assert [(row["event"], row["who"], row["why"]) for row in rows if row["who"]] == [
        ("ack", "sam", '\'=HYPERLINK("x")'),
        ("shelve", "sam", "spare on order"),
        ("inhibit", "sam", "bump test"),
    ]


def test_a_mistaken_command_is_refused_with_its_cause(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        station.raise_high()
        for order, cause in (
            (("ack", "yard/hihg/A"), "yard/high/A"),
            (("shelve", "yard/high/A", "--for", "1h"), "needs a reason"),
            (("inhibit", "A", "--for", "2d", "--why", "x"), "24 hours at most"),
        ):
            done = station.operate(*order)
            assert done.returncode == 2
            assert cause in done.stderr


def test_with_no_daemon_a_command_says_so(tmp_path):
    (tmp_path / "site.toml").write_text(site_text(1883))
    done = plumewatch("alarms", tmp_path / "site.toml")
    assert done.returncode == 2
    assert "no daemon is running" in done.stderr


def test_commands_over_mqtt_are_off_by_default(tmp_path, broker):
    with Station(tmp_path, broker) as station:
        station.raise_high()
        station.client.publish("plumewatch/test/command", ACK)
        station.play(A=500, B=500)
        station.client.wait_for("yard/high/B")
    assert not station.client.payloads("test/action")


def test_a_live_mqtt_command_is_obeyed_and_a_retained_one_is_not(tmp_path, broker):
    station = Station(tmp_path, broker, extra="alarms.mqtt_commands = true")
    inhibit = {"action": "inhibit", "target": "A", "who": "old", "why": "x", "duration_s": 600}
    station.client.publish("plumewatch/test/command", inhibit, retain=True)
    station.client.flush()
    with station:
        station.raise_high()
        station.client.publish("plumewatch/test/command", ACK)
        station.client.wait_for("yard/high/A", lambda alarm: alarm["state"] == "acknowledged")
    assert [action["who"] for action in station.client.payloads("test/action")] == ["scada"]
