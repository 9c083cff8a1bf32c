"""Follows docs/install.md in a container with systemd, Mosquitto and no network. Run it as root.

    debootstrap --variant=minbase bookworm ROOT \\
        --include=systemd,systemd-sysv,dbus,sudo,python3-venv,mosquitto,mosquitto-clients
    python -m tests.systemd.container ROOT [OPTION for systemd-nspawn ...]

ROOT is copied, and left as it was.
"""

import json
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from tests.faults import column
from tests.faults.yard import Yard, area_text, gateway_text, kepware
from tests.support import surrogates
from tests.support.broker import wait_until
from tests.support.shipped import PASSWORDS, login

REPOSITORY = Path(__file__).parents[2]
GUIDE = (REPOSITORY / "docs" / "install.md").read_text()
CLONED = ("daemon", "export", "systemd", "edge_config", "pyproject.toml", "README.md")
HOME = "home/engineer"  # which the services cannot see
REGISTRY = f"PIP_NO_INDEX=1 PIP_FIND_LINKS=/{HOME}/wheels"


class Machine:
    def __init__(self, root, init):
        self.root, self._init = root, init

    def run(self, script, typed="", fails=False):
        enter = ["nsenter", "--all", "--target", str(self._init), "env", "-i"]
        shell = ["PATH=/usr/local/bin:/usr/bin:/usr/sbin", "bash", "-ec", f"cd /{HOME}; {script}"]
        done = subprocess.run(
            [*enter, *shell], input=typed, capture_output=True, text=True, check=False
        )
        assert fails is None or bool(done.returncode) == fails, (script, done.stdout, done.stderr)
        return done.stdout + done.stderr

    def follow(self, words, typed=""):
        """Runs the guide's block of commands that has these words."""
        return self.run(next(b for b in blocks("sh") if words in b), typed)

    def show(self, unit, name):
        return self.run(f"systemctl show {unit} --value --property {name}").strip()

    def hear(self, topic):
        """The retained message, or else the next."""
        return json.loads(
            self.run(f"mosquitto_sub {account('consumer')} -C 1 -W 90 -t plumewatch/north/{topic}")
        )

    def publish(self, batches):
        lines = "".join(json.dumps(kepware(batch)) + "\n" for batch in batches)
        self.run(f"mosquitto_pub {account('sensors')} -q 1 -l -t plant/kepware", lines)


def account(user):
    return f"-h 127.0.0.1 -u {user} -P {PASSWORDS[user]}"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.S)


def prepare(root):
    """A clone, two sites, a kit, and a folder of wheels that stands in for the registry."""
    home = root / HOME
    home.mkdir()
    subprocess.run(["cp", "-r", *CLONED, home], cwd=REPOSITORY, check=True)
    column.install_column(home)
    site = gateway_text(1883, login(home, "north")) + area_text("yard", 60) + column.COLUMN
    (home / "site.toml").write_text(site + "[http]\nport = 8080\n")
    office = surrogates.write_site(home / "office")
    secret = login(office.parent, "retrainer")
    office.write_text(office.read_text().replace("[[inputs]]", secret + "[[inputs]]"))

    subprocess.run(["systemd/make-kit.sh", platform.machine(), "3.11"], cwd=home, check=True)
    shutil.unpack_archive(next(home.glob("*.tar.gz")), home / "unpacked")
    next((home / "unpacked").iterdir()).rename(home / "kit")
    subprocess.run(["python3", "-m", "venv", root.parent / "tools"], check=True)
    fetch = [root.parent / "tools/bin/pip", "download", "--quiet", "--dest", "wheels"]
    subprocess.run([*fetch, ".[retrain]", "hatchling"], cwd=home, check=True)
    (root / "etc/sudoers.d/registry").write_text('Defaults env_file="/etc/registry"\n')
    (root / "etc/registry").write_text(REGISTRY.replace(" ", "\n") + "\n")


@contextmanager
def booted(root, options):
    command = ["systemd-nspawn", "--boot", "--private-network", "--register=no", "-D", root]
    with subprocess.Popen(
        [*command, "--link-journal=no", "--console=passive", *options]
    ) as container:
        try:
            children = psutil.Process(container.pid).children
            init = wait_until(lambda: next((p for p in children() if p.name() == "systemd"), None))
            machine = Machine(root, init.pid)
            state = "systemctl is-system-running"
            wait_until(lambda: re.match("running|degraded", machine.run(state, fails=None)))
            yield machine
        except AssertionError:
            print(machine.run("journalctl --no-pager --lines 60 --unit 'plumewatch*'"))
            raise
        finally:
            container.terminate()


def installs_from_a_kit_and_names_a_leak(machine):
    machine.follow("mosquitto_passwd", typed=f"{PASSWORDS['north']}\n" * 2)
    for user in ("sensors", "consumer", "retrainer"):
        machine.run(
            f"mosquitto_passwd -b /etc/mosquitto/plumewatch.passwords {user} {PASSWORDS[user]}"
        )
    machine.run("systemctl restart mosquitto; kit/install.sh site.toml")
    machine.hear("status")
    machine.publish(map(Yard(1, period=60).readings, range(180)))
    assert machine.hear("alarm/yard/leak")["active"]
    machine.run("sudo plumewatch ack /etc/plumewatch/site.toml yard/leak")
    fetch = "from urllib.request import urlopen; print(urlopen('http://127.0.0.1:8080/').status)"
    assert machine.run(f'python3 -c "{fetch}"') == "200\n"


def runs_inside_its_restrictions(machine, unit="plumewatch"):
    process = f"/proc/{machine.show(unit, 'MainPID')}"
    status = dict(re.findall(r"(\w+):\s+(\S+)", machine.run(f"cat {process}/status")))
    assert status["Uid"] != "0"
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapBnd"], 16)) == ("1", "2", 0)
    assert int(status["Seccomp_filters"]) > 5  # the container itself has fewer
    assert "Read-only" in machine.run(f"touch {process}/root/etc/{unit}/x", fails=True)
    machine.run(f"ls {process}/root/{HOME}", fails=True)
    assert PASSWORDS["north"] not in machine.run(f"journalctl -u {unit}; cat {process}/cmdline")
    print(
        " ",
        machine.run(f"systemd-analyze security {unit} | tail -1").strip(),
        status["VmHWM"],
        "kB",
    )


def reloads_and_is_restarted_by_its_watchdog(machine):
    machine.run("systemctl reload plumewatch")
    wait_until(lambda: "Reloaded /etc" in machine.run("journalctl -u plumewatch"))
    assert machine.show("plumewatch", "NRestarts") == "0"
    machine.run("systemctl kill --signal STOP plumewatch")
    wait_until(lambda: machine.show("plumewatch", "NRestarts") == "1", 120)
    wait_until(lambda: machine.show("plumewatch", "ActiveState") == "active")
    assert "Watchdog timeout" in machine.run("journalctl -u plumewatch")


def upgrades_from_a_clone_with_a_credential_and_keeps_its_alarm(machine):
    machine.run(
        "mkdir -p /etc/credstore /etc/systemd/system/plumewatch.service.d; cd /etc/plumewatch; "
        "install -m 600 mqtt-password /etc/credstore/plumewatch-mqtt; rm mqtt-password; "
        """sed -i 's/^password_file.*/password_credential = "mqtt"/' site.toml; """
        "cat > /etc/systemd/system/plumewatch.service.d/override.conf",
        typed=blocks("ini")[0],
    )
    before = machine.run("ls /opt/plumewatch")
    machine.follow("install.sh\n")
    assert machine.run("ls /opt/plumewatch") != before
    wait_until(lambda: machine.hear("status")["online"])
    alarms = machine.run("plumewatch alarms /etc/plumewatch/site.toml")
    assert re.search(r"yard/leak.* acknowledged", alarms), alarms


def goes_back_when_a_release_does_not_start(machine):
    sound = next((machine.root / HOME).glob("kit/wheels/plumewatch-*.whl"))
    with (
        zipfile.ZipFile(sound) as old,
        zipfile.ZipFile(machine.root / HOME / sound.name, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"    daemon.run()", b"    raise SystemExit(1)")
            )
    before = machine.run("ls /opt/plumewatch")
    assert "running again" in machine.run(f"kit/install.sh --wheel {sound.name}", fails=True)
    assert machine.run("ls /opt/plumewatch") == before
    assert machine.show("plumewatch", "ActiveState") == "active"


def retrains_under_the_other_unit(machine):
    machine.follow("--retrainer")
    wait_until(lambda: "Connected" in machine.run("journalctl -u plumewatch-retrainer"))
    rows = (surrogates.plant(60) + np.array([0, 0, 0, 4, 0])).tolist()
    stamps = [[Yard(0, period=60).stamp(0) + 60 * n] * len(column.TAGS) for n in range(len(rows))]
    machine.publish(zip(column.TAGS, *each, strict=True) for each in zip(rows, stamps, strict=True))
    wait_until(lambda: machine.hear("model/column/status")["version"] > 1, 180)
    runs_inside_its_restrictions(machine, "plumewatch-retrainer")


def is_removed_and_installed_afresh(machine):
    machine.follow("disable --now")
    machine.run("test -s /var/lib/plumewatch/plumewatch.db; rm -r /etc/plumewatch")
    machine.follow("install.sh site.toml")
    assert machine.show("plumewatch", "ActiveState") == "active"


STEPS = (
    installs_from_a_kit_and_names_a_leak,
    runs_inside_its_restrictions,
    reloads_and_is_restarted_by_its_watchdog,
    upgrades_from_a_clone_with_a_credential_and_keeps_its_alarm,
    goes_back_when_a_release_does_not_start,
    retrains_under_the_other_unit,
    is_removed_and_installed_afresh,
)


def main(template, *options):
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        subprocess.run(["cp", "-a", template, root], check=True)
        prepare(root)
        with booted(root, options) as machine:
            for step in STEPS:
                step(machine)
                print("It", step.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
