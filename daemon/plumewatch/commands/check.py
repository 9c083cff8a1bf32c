"""Validates a site file and its models. With --live, compares it with what the broker carries.

It exits with 0 when all is well, 1 when the live readings look wrong, and 2 on an error.

Examples:
  plumewatch check site.toml
  plumewatch check --live site.toml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from plumewatch.commands.terminal import print_table
from plumewatch.errors import UserError
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch.text import printable

ENOUGH_READINGS = 10  # of each tag
USUAL_HEIGHT_M = 30


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE", help="the site file")
    parser.add_argument("--live", action="store_true", help="listen to the broker too")
    parser.add_argument("--seconds", type=float, help="listen this long (two periods, 10 to 130)")


def run(args: Namespace) -> int:
    site = load_site(args.site)
    try:
        summary = _summary(site)
    except UserError as error:
        raise UserError(f"{args.site}: {error}") from error
    print(f"{args.site} is valid.", *map(printable, summary), sep="\n")
    return _live(site, args.seconds) if args.live or args.seconds else 0


def _summary(site: Site) -> list[str]:
    """Builds all that `run` builds from files."""
    from plumewatch.core.leak.limits import notes
    from plumewatch.core.plant import Plant
    from plumewatch.models.files import load_models
    from plumewatch.models.signing import read_public_key
    from plumewatch.mqtt import security
    from plumewatch.page.drawing import find_drawing
    from plumewatch.site.geometry import detector_positions

    models = load_models(site)
    Plant(site, models)
    if site.retraining.public_key:
        read_public_key(site.retraining.public_key)
    security.tls_context(site.broker)
    if site.broker.password_file:  # a systemd credential exists only inside the service
        security.password(site.broker)
    lines = []
    for n, area in enumerate(site.areas):
        if area.drawing:
            try:
                find_drawing(area)
            except UserError as error:
                raise UserError(f"areas[{n}].drawing.file: {error}") from error
        model = f"model {area.model.name}" if area.model else "the built-in model"
        lines.append(
            f"Area {area.name}: {area.gas}, {len(area.detectors)} detectors, "
            f"{len(area.sources)} sources, {area.period_s:g} s frames, {model}."
        )
        lines += [f"  Note: {note}" for note in notes(area, models[area.name])]
        if (lowest := detector_positions(area)[:, 2].min()) > USUAL_HEIGHT_M:
            lines.append(
                f"  Note: The lowest detector is {lowest:.0f} m up. Give heights above the ground "
                "or the deck, not above sea level."
            )
    for each in site.surrogates:
        lines.append(
            f"Surrogate {each.name}: {len(each.inputs)} inputs, {len(each.outputs)} outputs, "
            f"{each.period_s:g} s frames, model version {models[each.name].manifest.version}."
        )
    if not site.inputs:
        lines.append("Note: there are no [[inputs]], so only `replay` has anything to read.")
    return lines


def _live(site: Site, seconds: float | None) -> int:
    from plumewatch.commissioning.findings import expected_tags, findings, rows
    from plumewatch.commissioning.listening import listen
    from plumewatch.commissioning.survey import Survey

    regular = {tag: e.period_s for tag, e in expected_tags(site).items() if e.role != "reference"}
    limit = seconds or min(max(2.2 * max(regular.values()), 10), 130)
    survey = Survey(site)

    def is_enough(spent: float) -> bool:
        return spent >= limit or (not seconds and survey.has_heard(regular, ENOUGH_READINGS))

    print(f"\nListening for up to {limit:g} s. Ctrl-C stops early.\n", flush=True)
    now = listen(site.broker, survey.intake.subscriptions, survey.intake, survey.take, is_enough)
    print_table(("tag", "use", "value", "unit", "age", "every"), rows(site, survey, now))
    found = findings(site, survey)
    print("", *map(printable, found or ["Every tag arrives, and nothing looks wrong."]), sep="\n")
    return 1 if found else 0
