"""Shows past alarms and operators' actions, oldest first, or exports them as CSV.

Examples:
  plumewatch history site.toml --last 20
  plumewatch history site.toml --csv > history.csv
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import msgspec

from plumewatch.commands.operating import add_site, state_folder
from plumewatch.commands.terminal import print_table
from plumewatch.service import control
from plumewatch.store.history import MAX_ROWS, Record
from plumewatch.tables.export import write_csv

COLUMNS = ("time", "alarm", "event", "active", "priority", "source", "message", "who", "why", "id")
SHOWN = 50
PAGE = 1000


def describe(parser: ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--csv", action="store_true", help="print CSV")
    parser.add_argument(
        "--last", type=int, metavar="N", help=f"how many (default: {SHOWN}, or all for CSV)"
    )


def run(args: Namespace) -> None:
    count = args.last or (MAX_ROWS if args.csv else SHOWN)
    entries = map(_entry, reversed(_newest(state_folder(args), count)))
    if args.csv:
        write_csv(sys.stdout, COLUMNS, (map(entry.get, COLUMNS) for entry in entries))
    else:
        rows = [
            (e["time"], e["alarm"], e["event"], e.get("message") or f"by {e['who']}: {e['why']}")
            for e in entries
        ]
        print_table(("time", "alarm", "event", "message"), rows)


def _newest(folder: Path, count: int) -> list[Record]:
    records: list[Record] = []
    while len(records) < count:
        before = records[-1].number if records else None
        request = control.ListHistory(before, min(count - len(records), PAGE))
        if not (page := control.ask(folder, request, list[Record])):
            break
        records += page
    return records


def _entry(record: Record) -> dict[str, Any]:
    entry = msgspec.json.decode(record.payload, type=dict[str, Any])
    return entry | {
        "alarm": entry.get("target", record.topic.removeprefix("alarm/")),
        "event": entry.get("action") or entry["state"],
    }
