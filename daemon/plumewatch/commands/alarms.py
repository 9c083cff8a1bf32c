"""Lists the alarms that are active, shelved or not yet acknowledged, the most urgent first.

Example:
  plumewatch alarms site.toml
"""

from argparse import ArgumentParser, Namespace
from typing import Any, get_args

import msgspec

from plumewatch.commands.operating import add_site, state_folder
from plumewatch.commands.terminal import print_table
from plumewatch.service import control
from plumewatch.site.schema import Priority


def describe(parser: ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--json", action="store_true", help="print the whole messages, by alarm")


def run(args: Namespace) -> None:
    latest = control.ask(state_folder(args), control.ListAlarms(), dict[str, dict[str, Any]])
    ranked = sorted(
        (item for item in latest.items() if item[1]["state"] != "normal"),
        key=lambda item: (not item[1]["active"], get_args(Priority).index(item[1]["priority"])),
    )
    alarms = {topic.removeprefix("alarm/"): alarm for topic, alarm in ranked}
    if args.json:
        print(msgspec.json.encode(alarms).decode())
    elif alarms:
        columns = ("priority", "state", "time", "message")
        print_table(("alarm", *columns), [(n, *map(a.get, columns)) for n, a in alarms.items()])
    else:
        print("No alarms.")
