"""The shipped settings, ACL and bridge, with the daemon and the retrainer as processes."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
import trustme

from plumewatch_export.embedded_broker import free_port
from tests.faults.column import COLUMN, install_column, send_column
from tests.faults.rig import ROOT, Rig
from tests.faults.yard import Yard
from tests.support import surrogates
from tests.support.broker import wait_until
from tests.support.relay import Relay
from tests.support.shipped import PASSWORDS, ShippedBroker, login, shipped

pytestmark = pytest.mark.usefixtures("mosquitto")

TOPICS = {
    "reading": "plant/D0",
    "alarm": ROOT + "alarm/yard/leak",
    "sample": ROOT + "surrogate/column/sample",
    "model": ROOT + "model/column/deploy",
    "command": ROOT + "command",
    "another gateway's alarm": "plumewatch/south/alarm/yard/leak",
}


def tls_listener(folder):
    """Its settings, its port and the authority's certificate."""
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(folder / "plant.crt")
    own = authority.issue_cert("localhost", "127.0.0.1")
    own.cert_chain_pems[0].write_to_path(folder / "broker.crt")
    own.private_key_pem.write_to_path(folder / "broker.key")
    moved = {"listener 8883": f"listener {port} 127.0.0.1", "/etc/mosquitto/certs": folder}
    return shipped("tls.conf", moved), port, folder / "plant.crt"


def test_each_user_can_write_and_read_only_its_own_topics(tmp_path):
    with ShippedBroker(tmp_path) as broker:
        users = {name: broker.user(name, "#") for name in PASSWORDS}
        for name, client in users.items():
            for kind, topic in TOPICS.items():
                client.publish(topic, [name, kind])
            client.flush()
        for reader, writer, kind in (
            ("north", "sensors", "reading"),
            ("retrainer", "north", "sample"),
            ("consumer", "north", "alarm"),
        ):
            users[writer].publish(TOPICS[kind], ["the", "end"])
            users[reader].wait_for("", lambda payload: payload == ["the", "end"])
    heard = {name: {" ".join(p) for p in client.payloads("")} for name, client in users.items()}
    assert {name: each - {"the end"} for name, each in heard.items()} == {
        "sensors": set(),
        "north": {"sensors reading", "north alarm", "retrainer model"},
        "retrainer": {"north sample", "retrainer model"},
        "consumer": {"north alarm", "north sample"},
    }


def test_the_whole_loop_runs_over_a_bridge_that_drops(tmp_path):
    listener, port, authority = tls_listener(tmp_path)
    gateway, office, yard = tmp_path / "gateway", tmp_path / "office", Yard(0, period=60)
    for folder in (gateway, office):
        folder.mkdir()
    install_column(gateway)
    rows = surrogates.plant(60) + np.array([0, 0, 0, 4, 0])
    with ShippedBroker(tmp_path / "upstream", listener) as upstream, Relay(port) as wan:
        changes = {
            "upstream.example:8883": f"127.0.0.1:{wan.port}",
            "/etc/mosquitto/ca_certificates/plant.crt": authority,
            "CHANGE-ME": PASSWORDS["north"],
        }
        site = surrogates.write_site(office, port)
        secure = f'ca_file = "{authority}"\n{login(office, "retrainer")}[[inputs]]'
        site.write_text(site.read_text().replace("[[inputs]]", secure))
        (office / "plant.key").write_bytes((gateway / "plant.key").read_bytes())
        remote = upstream.user("consumer", "plumewatch/#")
        with (
            Rig(gateway, yard, COLUMN, broker_settings=shipped("bridge.conf", changes)) as rig,
            surrogates.retrainer(site) as retrainer,
        ):
            rig.start()
            remote.wait_for("model/column/status")
            wait_until(lambda: "Connected" in retrainer.log)

            wan.lose("up", "down")
            alarms = [rig.sound("D2")]
            wan.cut()
            wait_until(lambda: remote.payloads("north/link")[-1] == 0)
            alarms.append(rig.sound("D3"))
            for n, row in enumerate(rows):
                send_column(rig.sensors, row, yard.stamp(n))
            rig.consumer.wait_for("sample", lambda sample: yard.frame_of(sample) == 58)
            wan.mend()

            status = remote.wait_for("model/column/status", lambda status: status["version"] > 1)
            assert status["update"]["result"] == "accepted"
            assert [remote.wait_for(f"high/{tag}") for tag in ("D2", "D3")] == alarms
            remote.wait_for("sample", lambda sample: yard.frame_of(sample) == 58)
            assert {yard.frame_of(each) for each in remote.payloads("sample")} >= set(range(59))
            assert remote.payloads("north/link")[-1] == 1
            assert "WARNING" not in rig.daemon.log + retrainer.log


def test_alarms_that_the_acl_refuses_are_reported_and_sent_once_it_allows_them(tmp_path):
    with Rig(tmp_path, Yard(0, period=60)) as rig:
        acl = tmp_path / "broker" / "plumewatch.acl"
        right = acl.read_text()
        acl.write_text(right.replace("readwrite plumewatch/north/alarm/#", "read nothing"))
        rig.broker.process.send_signal(signal.SIGHUP)
        rig.start()
        rig.sensors.publish("plant/D2", 900)
        wait_until(lambda: "refused a message" in rig.daemon.log)
        acl.write_text(right)
        rig.broker.process.send_signal(signal.SIGHUP)
        status = rig.statuses.wait_for("status", lambda status: status["problems"])
        assert "refuses alarms on plumewatch/north/alarm/yard/high/D2" in status["problems"][0]
        assert rig.consumer.wait_for("high/D2")["active"]


def test_a_refused_login_is_logged_without_the_password_and_a_new_one_is_taken_up(tmp_path):
    with Rig(tmp_path, Yard(0, period=60)) as rig:
        (tmp_path / "mqtt-password").write_text("wrong-Zq7x")
        rig.launch()
        wait_until(lambda: "refused the login" in rig.daemon.log)
        login(tmp_path, "north")
        status = rig.statuses.wait_for("status")
        shown = Path(f"/proc/{rig.process.pid}/cmdline").read_text() + json.dumps(status)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").glob("*.db*"))
    assert "Zq7x" not in shown + rig.daemon.log + stored.decode("latin-1")
