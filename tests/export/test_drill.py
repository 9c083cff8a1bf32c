import signal

import pytest

from plumewatch_export import drill
from plumewatch_export.cli import main
from tests.support.broker import Broker
from tests.support.daemon import Daemon
from tests.support.layouts import run_documented, yard


def is_over(alarm):
    return alarm["message"] == "DRILL: The drill is over."


def test_a_drill_names_the_source_and_leaves_no_trace(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = yard(tmp_path, '[alarms]\nlatch = ["leak"]', broker.port)
    site.write_text(site.read_text().replace("Valve <b>", "Compressor"))
    consumer = broker.client("#")
    assert run_documented("coverage.md", "--source Compressor", "--speed 100000") == 0
    consumer.wait_for("leak", is_over)

    assert {message.topic for message in consumer.received} == {"plumewatch/yard/drill/yard/leak"}
    alarms = consumer.payloads("leak")
    assert all(alarm["drill"] and alarm["message"].startswith("DRILL: ") for alarm in alarms)
    assert [alarm["sequence"] for alarm in alarms] == list(range(1, len(alarms) + 1))
    assert (alarms[0]["active"], alarms[0]["state"]) == (True, "unacknowledged")
    assert "Compressor" in [alarm["source"] for alarm in alarms]
    assert (alarms[-1]["active"], alarms[-1]["state"]) == (False, "normal")
    assert not (tmp_path / "state").exists()

    latecomer = broker.client("#")
    latecomer.publish("marker", 1)
    latecomer.wait_for("marker")
    assert len(latecomer.received) == 1


def test_an_interrupted_drill_still_ends_and_needs_no_tensorflow(broker, tmp_path, monkeypatch):
    for library in "tensorflow", "keras":
        (tmp_path / f"{library}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    consumer, site = broker.client("#"), yard(tmp_path, port=broker.port)
    with Daemon(site, "--speed", 40, command="rehearse", package="plumewatch_export") as running:
        consumer.wait_for("leak", lambda alarm: alarm["active"])
        assert running.stop(signal.SIGTERM) == 130
    assert not consumer.wait_for("leak", is_over)["active"]


@pytest.mark.usefixtures("mosquitto")
def test_a_broker_that_drops_the_drill_is_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(drill, "ECHO_WAIT_S", 0.3)
    (tmp_path / "acl").write_text("topic read #\n")
    with Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path / 'acl'}") as broker:
        assert main(["rehearse", str(yard(tmp_path, port=broker.port)), "--speed", "1e5"]) == 2
    assert "read and write plumewatch/yard/drill/yard/leak" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--source Pimp", "Did you mean 'Pump'"), ("--rate 0.0001", "raises no alarm")],
)
def test_mistakes_are_explained(broker, tmp_path, capsys, options, cause):
    assert main(["rehearse", str(yard(tmp_path, port=broker.port)), *options.split()]) == 2
    assert cause in capsys.readouterr().err
