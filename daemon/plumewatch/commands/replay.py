"""Runs the daemon's core over a table or the journal, from fresh state and with no broker.

On a terminal it lists the alarms. Piped, it prints every message as a line of JSON.

Examples:
  plumewatch replay site.toml readings.csv
  plumewatch replay site.toml readings.csv --truth releases.csv
  plumewatch replay site.toml readings.csv --report incident.html
  plumewatch replay site.toml state --from 2027-01-04T09:00Z --report incident.html
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from plumewatch.errors import UserError
from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import Publication
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch.text import printable


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE", help="the site file")
    parser.add_argument(
        "readings",
        type=Path,
        metavar="READINGS",
        help="a table, wide or long; or a state folder, for its journal",
    )
    for option, side in (("--from", "since"), ("--to", "until")):
        parser.add_argument(
            option,
            dest=side,
            type=_moment,
            metavar="TIME",
            help="of a journal: such as 2027-01-04T09:00Z",
        )
    parser.add_argument(
        "--truth",
        type=Path,
        metavar="RELEASES.csv",
        help="print scores against this log (start, end, source) instead of messages",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write the status page's views to one file"
    )


def run(args: Namespace) -> None:
    site = load_site(args.site)
    if args.report:
        _check_report_path(args.report)

    from plumewatch.core.plant import Plant
    from plumewatch.core.replay import replay
    from plumewatch.exam import Exam
    from plumewatch.models.files import load_models
    from plumewatch.store.recording import JournalRecording
    from plumewatch.tables.series import Recording

    plant = Plant(site, load_models(site))
    exam = Exam(site, args.truth) if args.truth else None
    report = None
    if args.report:
        from plumewatch.page.report import Report

        report = Report(plant, args.readings.name)
    references = [tag for surrogate in site.surrogates for tag in surrogate.output_tags]
    recording: Recording | JournalRecording
    held: list[str] = []
    if args.readings.is_dir():
        recording = JournalRecording(args.readings, plant, args.since, args.until)
    elif args.since or args.until:
        raise UserError(
            "--from and --to apply to a journal. Give the state folder, or leave them out."
        )
    else:
        recording = Recording(args.readings, site.tags, site.tables, optional=references)
        held = list(site.tags) if site.has_holds else []
    show = _print_alarms if sys.stdout.isatty() else _print_json
    for results in replay(plant, recording, held):
        if report:
            report.record(results)
        if exam:
            exam.record(results)
        else:
            show(site, results.publications)
    if exam:
        print("\n".join(exam.lines()))
    if report:
        report.write(args.report)
        print(f"Wrote {args.report}.", file=sys.stderr)
    dropped = [f"{count:,} dropped as {reason}" for reason, count in plant.dropped.items()]
    counts = ", ".join([f"{plant.accepted:,} readings in {plant.frames:,} frames", *dropped])
    print(*recording.notes, f"{counts}.", sep="\n", file=sys.stderr)


def _moment(text: str) -> float:
    """UTC, unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a time such as 2027-01-04T09:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _check_report_path(path: Path) -> None:
    """Before the replay, which may be long; and a slip must not overwrite the readings."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path}: a report's name must end in .html.")
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}.")


def _print_json(site: Site, publications: Iterable[Publication]) -> None:
    lines = [{"topic": site.topic_root + topic, "payload": body} for topic, body, _ in publications]
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(lines))


def _print_alarms(_: Site, publications: Iterable[Publication]) -> None:
    alarms = [(topic, alarm) for topic, alarm, _ in publications if isinstance(alarm, Alarm)]
    for topic, alarm in sorted(alarms, key=lambda each: each[1].time):
        state, name = "ACTIVE" if alarm.active else "clear ", topic.removeprefix("alarm/")
        print(printable(f"{alarm.time:%Y-%m-%d %H:%M:%S}Z  {state}  {name}  {alarm.message}"))
