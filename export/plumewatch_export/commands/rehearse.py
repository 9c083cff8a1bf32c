"""Plays a simulated leak on the site's own layout to its consumers, as a drill.

The alarms go to plumewatch/GATEWAY/drill/AREA/leak, unretained and with "drill": true. No readings
are published, and real alarms, their topics and the daemon are left alone.

Examples:
  plumewatch-export rehearse site.toml
  plumewatch-export rehearse site.toml --source Compressor --rate 50 --speed 1
"""

import signal
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from plumewatch.messages.leak import LeakAlarm
from plumewatch.site.load import load_site
from plumewatch.text import printable
from plumewatch_export.commands import options
from plumewatch_export.trials.areas import only, source_index

_USUAL_S = 30.0


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, metavar="SITE")
    add("--area", metavar="NAME", help="if the site has several")
    add("--source", metavar="NAME", help="that leaks (the first)")
    add("--rate", type=options.rate, metavar="KG_H", help="of the leak (one plain to see)")
    add("--speed", type=options.between(0.1, 1e6), help="1 is real time (all within 30 s)")


def run(args: Namespace) -> None:
    site = load_site(args.site)
    area = only(site, args.area)
    source = source_index(area, args.source) if args.source else 0

    from plumewatch.models.files import load_models
    from plumewatch_export.drill import Stage, script
    from plumewatch_export.simulation.layout import Layout
    from plumewatch_export.trials.leaks import usual_rate

    model = load_models(replace(site, areas=(area,), surrogates=()))[area.name]
    rate = args.rate or usual_rate(Layout.of(area))
    cues = script(site, area, model, source, rate)
    speed = args.speed or max(1.0, cues[-1].after_s / _USUAL_S)
    with closing(Stage(site, area, _show)) as stage:
        leak = f"{rate:g} kg/h at {printable(area.sources[source].name)}"
        print(f"Drill on {stage.topic}: {leak}, at {speed:.3g} times real speed.", flush=True)
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # it too ends the drill
        try:
            stage.play(cues, speed)
        finally:
            signal.signal(signal.SIGTERM, before)


def _show(alarm: LeakAlarm) -> None:
    state = "ACTIVE" if alarm.active else "clear "
    print(printable(f"{alarm.time:%H:%M:%S}Z  {state}  {alarm.message}"), flush=True)
