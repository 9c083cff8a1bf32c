"""The manual and `--help` show only what works."""

import re
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest

import plumewatch.cli
import plumewatch_export.cli
from plumewatch.schemas import message_types
from tests.support.station import Station

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = {"plumewatch": plumewatch.cli, "plumewatch-export": plumewatch_export.cli}
COMMANDS = [(program, name) for program, cli in PROGRAMS.items() for name in cli.COMMANDS]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_in(text):
    lines = re.findall(
        r"^ *(?:sudo )?(plumewatch(?:-export)? [^>|&\n]*)", text.replace("\\\n", ""), re.M
    )
    return [shlex.split(line, comments=True) for line in lines]


def module_of(program, name):
    return import_module(f"{program}.commands.{name}".replace("-", "_"))


def parse(program, name, *arguments):
    parser = ArgumentParser(prog=f"{program} {name}")
    module_of(program, name).describe(parser)
    return parser.parse_args(arguments)


@pytest.mark.parametrize(("program", "name"), COMMANDS)
def test_each_help_has_an_example_that_parses(program, name):
    examples = commands_in(module_of(program, name).__doc__.partition("Example")[2])
    assert [program, name] in [words[:2] for words in examples]
    assert all(parse(*words) is not None for words in examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    for words in commands_in("".join(blocks(page, "sh"))):
        parse(*words)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_table_of_topics_lists_every_message():
    table = re.findall(
        r"^\| `(.+?)` \| (yes|no) .* `(.+)` \|$", (ROOT / "docs/consume.md").read_text(), re.M
    )
    listed = {name: (re.sub("[A-Z]+", "*", topic), kept == "yes") for topic, kept, name in table}
    kinds = {n: kind for n, kind in message_types().items() if n not in ("command", "drill-alarm")}
    assert listed == {n: (re.sub(r"\{\w+\}", "*", k.TOPIC), k.RETAINED) for n, k in kinds.items()}


def test_the_operators_commands_run(tmp_path, broker):
    page = ROOT / "docs/operate.md"
    with Station(tmp_path, broker, extra=blocks(page, "toml")[0]) as station:
        station.raise_high()
        for _, command, _, *arguments in commands_in("".join(blocks(page, "sh"))):
            done = station.operate(command, *arguments)
            assert done.returncode == 0, done.stderr
    assert "bump test" in done.stdout


def test_the_subscriber_prints_a_leak_and_the_command_shelves(tmp_path, broker):
    page = ROOT / "docs/consume.md"
    program = blocks(page, "python")[0]
    assert program.count("\n") <= 10
    command = [sys.executable, "-c", program.replace("1883", str(broker.port))]
    with (
        Station(tmp_path, broker, extra="alarms.mqtt_commands = true") as station,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber,
    ):
        try:
            station.play(30)
            for level in range(200, 230):
                station.play(A=level)
            assert subscriber.stdout.readline().startswith("plumewatch/test/alarm/yard/leak ")
        finally:
            subscriber.kill()
        station.client.publish("plumewatch/test/command", blocks(page, "json")[0].encode())
        station.client.wait_for("yard/high/A", lambda alarm: alarm["state"] == "shelved")
