"""Mosquitto with the settings and ACL of edge_config/mosquitto/, moved to a folder and a port."""

import getpass
import subprocess
from pathlib import Path

from tests.support.broker import MOSQUITTO, Broker

SHIPPED = Path(__file__).parents[2] / "edge_config" / "mosquitto"
PASSWORDS = {user: f"{user}-Zq7x-secret" for user in ("sensors", "north", "retrainer", "consumer")}


def shipped(name, changes):
    text = (SHIPPED / name).read_text()
    for old, new in changes.items():
        assert old in text, f"{name} no longer has {old!r}"
        text = text.replace(old, str(new))
    return text


def login(folder, user):
    """The lines of `[broker]` for a site file in this folder."""
    (folder / "mqtt-password").write_text(PASSWORDS[user] + "\n")
    return f'username = "{user}"\npassword_file = "mqtt-password"\n'


class ShippedBroker(Broker):
    """With `optional`, the ACL's lines that are commented out apply too."""

    def __init__(self, folder, more="", optional=False):
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(folder)
        passwords = folder / "plumewatch.passwords"
        passwords.write_text("".join(f"{user}:{word}\n" for user, word in PASSWORDS.items()))
        subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
        acl = shipped("plumewatch.acl", {"#topic": "topic"} if optional else {})
        (folder / "plumewatch.acl").write_text(acl)
        moved = {"listener 1883": f"listener {self.port}", "/etc/mosquitto/p": folder / "p"}
        config = folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\npersistence_location {folder}/\n"
            + shipped("plumewatch.conf", moved)
            + more
        )
        self.command = [MOSQUITTO, "-c", str(config)]

    def user(self, name, *topics, **options):
        return self.client(*topics, login=(name, PASSWORDS[name]), **options)
