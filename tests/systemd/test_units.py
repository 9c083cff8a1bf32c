import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = sorted((Path(__file__).parents[2] / "systemd").glob("*.service"))

pytestmark = [
    pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools"),
    pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem),
]


def analyze(*arguments):
    command = ["systemd-analyze", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_its_exposure_is_at_most_2(unit):
    report = analyze("security", "--offline=true", unit).stdout
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 2.0


def test_systemd_finds_nothing_wrong_with_it(unit, tmp_path):
    installed = tmp_path / unit.name
    installed.write_text(re.sub(r"/opt/\S+/current", sys.prefix, unit.read_text()))
    done = analyze("verify", installed)
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
