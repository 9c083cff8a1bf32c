import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme

from plumewatch.errors import UserError
from plumewatch.mqtt import echoes
from plumewatch.mqtt.dialler import MAX_PACKET_BYTES
from plumewatch.mqtt.link import Link
from plumewatch.site.broker import Broker as Settings
from tests.support.broker import OPEN, Broker, wait_until
from tests.support.relay import Relay


def link_to(broker, client_id="gateway", topics=("plant/#",), **settings):
    return Link(Settings(host="127.0.0.1", port=broker.port, **settings), client_id, topics)


def receive(link):
    return wait_until(lambda: link.poll(0.05))


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_the_broker_keeps_a_message_until_it_is_acknowledged(broker, protocol):
    sensor = broker.client()
    first = link_to(broker, protocol=protocol)
    first.require()
    sensor.publish("plant/a", 1)
    assert receive(first)[0].payload == b"1"
    first.close()

    second = link_to(broker, protocol=protocol)
    again = second.require() or receive(second)  # a reply left unread would reset the connection
    assert again[0].payload == b"1"
    second.acknowledge(again)
    second.close()

    sensor.publish("plant/a", 2)
    assert receive(link_to(broker, protocol=protocol))[0].payload == b"2"


@pytest.mark.usefixtures("mosquitto")
def test_it_prefers_mqtt_3_1_1(broker):
    link_to(broker).require()
    assert "as gateway (p2," in broker.log.read_text()


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize(
    ("protocol", "kept"), [("auto", [b"1", b"2"]), ("5", [b"1", b"2"]), ("3.1.1", [b"2"])]
)
def test_an_oversized_message_in_the_queue_is_got_rid_of(broker, protocol, kept):
    sensor, link, heard = broker.client(), link_to(broker, protocol=protocol), []
    link.require()
    link.close()
    sensor.publish("plant/a", bytes(4 * MAX_PACKET_BYTES))
    sensor.publish("plant/a", 1)
    sensor.flush()

    def hear():
        heard.extend(message.payload[:9] for message in link.poll(0.05))

    wait_until(lambda: hear() or link.ready)
    sensor.publish("plant/a", 2)
    wait_until(lambda: hear() or b"2" in heard)
    assert heard == kept
    assert broker.log.read_text().split("as gateway")[-1].startswith((" (p2, c0", " (p5, c0"))


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize(
    ("access", "connections", "accepted"),
    [("readwrite", 1, True), ("write", 2, True), ("read", 2, False)],
)
def test_with_no_echo_it_asks_in_mqtt_5(tmp_path, monkeypatch, access, connections, accepted):
    monkeypatch.setattr(echoes, "PATIENCE_S", 60 if access == "readwrite" else 0)
    (tmp_path / "acl").write_text(f"topic {access} alarm/#\n")
    with Broker(tmp_path, f"{OPEN}\nacl_file {tmp_path / 'acl'}") as broker:
        link = Link(Settings(host="127.0.0.1", port=broker.port), "gateway", confirmed=["alarm/#"])
        link.require()
        link.publish("alarm/a", b"1")
        wait_until(lambda: link.poll(0.05) or link.connections == 2)
        monkeypatch.setattr(echoes, "PATIENCE_S", 0)
        link.poll(0)
        link.take_receipts()
        monkeypatch.setattr(echoes, "PATIENCE_S", 60)
        receipt = (link.publish("alarm/a", b"2"), accepted)
        wait_until(lambda: (link.poll(0.05), receipt in link.take_receipts())[1])
        assert link.connections == connections


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize("is_stalled", [False, True])
def test_a_refused_status_changes_the_protocol_and_a_stalled_link_does_not(
    tmp_path, monkeypatch, is_stalled
):
    monkeypatch.setattr(echoes, "PATIENCE_S", 0)
    (tmp_path / "acl").write_text("topic read status\n")
    settings = f"{OPEN}\nacl_file {tmp_path / 'acl'}"
    with Broker(tmp_path, settings) as broker, Relay(broker.port) as relay:
        link = Link(Settings(host="127.0.0.1", port=relay.port), "gateway", confirmed=["status"])
        link.require()
        relay.lose(*["up"] * is_stalled)
        link.announce("status", b"1")
        if is_stalled:
            for _ in range(5):
                link.poll(0.01)
            relay.cut()
            relay.mend()
        wait_until(lambda: link.poll(0.05) or link.connections == 2)
    assert ("as gateway (p5" in broker.log.read_text()) != is_stalled


def test_it_subscribes_again_after_the_broker_restarts(broker):
    link = link_to(broker)
    link.require()
    broker.stop()
    wait_until(lambda: link.poll(0.05) or "cannot be reached" in (link.problem or ""))
    broker.start()
    wait_until(lambda: link.poll(0.05) or link.ready)
    broker.client().publish("plant/a", 1)
    assert receive(link)[0].topic == "plant/a"
    assert (link.connections, link.problem) == (2, None)


@pytest.mark.usefixtures("mosquitto")
def test_a_twin_with_the_same_id_is_reported(broker):
    twins = [link_to(broker), link_to(broker)]

    def reported():
        for twin in twins:
            twin.poll(0.01)
        return any("another client has the id 'gateway'" in (t.problem or "") for t in twins)

    assert wait_until(reported)


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_login_is_read_from_a_file_or_a_credential(tmp_path, monkeypatch, protocol):
    accounts, secret = tmp_path / "accounts", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", accounts, "gateway", "right"], check=True)
    login = {"username": "gateway", "protocol": protocol}
    with Broker(tmp_path, f"password_file {accounts}") as broker:
        secret.write_text("wrong-horse\n")
        with pytest.raises(UserError, match="refused the login") as refusal:
            link_to(broker, password_file=secret, **login).require()
        assert "horse" not in str(refusal.value)

        secret.write_text("right\r\n")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        link = link_to(broker, password_credential="secret", **login)
        link.require()
        assert link.ready


def test_a_password_is_not_sent_in_clear_to_another_machine(tmp_path):
    login = {"host": "broker.example", "username": "gateway", "password_file": tmp_path / "secret"}
    with pytest.raises(ValueError, match="in clear"):
        Settings(**login)
    assert Settings(**login, tls=True).address == ("broker.example", 8883)
    assert Settings(**login, allow_clear_password=True).address == ("broker.example", 1883)


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_denied_subscription_names_the_topic(tmp_path, protocol):
    # An ACL file filters silently; the dynamic security plugin refuses, as other brokers do.
    plugin = next(Path("/usr/lib").rglob("mosquitto_dynamic_security.so"), None)
    if plugin is None:
        pytest.skip("needs Mosquitto's dynamic security plugin")
    rules = tmp_path / "rules.json"
    rules.write_text('{"defaultACLAccess": {"subscribe": false}}')
    strict = Broker(tmp_path, f"{OPEN}\nplugin {plugin}\nplugin_opt_config_file {rules}")
    with strict, pytest.raises(UserError, match="denied the subscription to plant/#"):
        link_to(strict, protocol=protocol).require()


@pytest.mark.usefixtures("mosquitto")
class TestTls:
    @pytest.fixture(autouse=True)
    def authority(self, tmp_path):
        self.folder, self.authority = tmp_path, trustme.CA()
        self.ca_file = tmp_path / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)

    def certificate(self, name, **options):
        path = self.folder / f"{name}.pem"
        self.authority.issue_cert(name, **options).private_key_and_cert_chain_pem.write_to_path(
            path
        )
        return path

    def broker(self, certificate, more=""):
        files = f"cafile {self.ca_file}\ncertfile {certificate}\nkeyfile {certificate}"
        return Broker(self.folder, f"{OPEN}\n{files}\n{more}")

    def test_a_client_certificate_is_presented(self):
        with self.broker(self.certificate("127.0.0.1"), "require_certificate true") as broker:
            with pytest.raises(UserError, match="certificate"):
                link_to(broker, ca_file=self.ca_file).require()
            link = link_to(broker, ca_file=self.ca_file, cert_file=self.certificate("gateway"))
            link.require()
            link.publish("plant/a", b"1")
            assert receive(link)[0].payload == b"1"

    def test_an_expired_certificate_has_its_own_message(self):
        expired = self.certificate("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC))
        with self.broker(expired) as broker, pytest.raises(UserError, match="expired certificate"):
            link_to(broker, ca_file=self.ca_file).require()

    def test_a_renewed_client_certificate_is_taken_up_without_a_restart(self):
        own = self.certificate("gateway", not_after=datetime(2020, 1, 1, tzinfo=UTC))
        with self.broker(self.certificate("127.0.0.1"), "require_certificate true") as broker:
            link = link_to(broker, ca_file=self.ca_file, cert_file=own)
            with pytest.raises(UserError, match="expired"):
                link.require()
            self.certificate("gateway")
            wait_until(lambda: link.poll(0.05) or link.ready)
        assert link.problem is None

    def test_a_certificate_for_another_host_is_not_trusted(self):
        other = self.certificate("other.example")
        with self.broker(other) as broker, pytest.raises(UserError, match="not trusted"):
            link_to(broker, ca_file=self.ca_file).require()

    def test_a_stranger_authority_is_not_trusted(self):
        own = self.certificate("127.0.0.1")
        with self.broker(own) as broker, pytest.raises(UserError, match="not trusted"):
            link_to(broker, tls=True).require()
