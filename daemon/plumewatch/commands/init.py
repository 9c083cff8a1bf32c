"""Listens to a broker, finds its topics, formats, tags and rates, and writes a site file.

A table of positions has the columns name, kind (detector or source), and x, y, z or
latitude, longitude, height. It may also have unit and area. Nothing is overwritten.

Examples:
  plumewatch init 127.0.0.1
  plumewatch init 127.0.0.1:1883 --positions positions.csv --gas methane --unit ppm --wind-unit m/s
"""

import shlex
import socket
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from plumewatch.errors import UserError
from plumewatch.site import topics
from plumewatch.site.broker import Broker
from plumewatch.site.load import site_from
from plumewatch.site.schema import Gateway, Site
from plumewatch.text import printable
from plumewatch.units import GasName, GasUnit, SpeedUnit

_LOGIN = ("username", "password_file", "ca_file", "cert_file", "key_file", "allow_clear_password")


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("broker", metavar="BROKER", help="HOST, HOST:PORT or mqtts://HOST:PORT")
    add("-o", "--output", type=Path, default=Path("site.toml"), help="the file (site.toml)")
    add("--topic", default="#", metavar="FILTER", help="listen only to these topics (#)")
    add("--seconds", type=float, help="listen this long (until the rates are known, or 130)")
    add("--id", default=socket.gethostname().split(".")[0], help="of the gateway (the host name)")
    add("--no-rebirth", action="store_true", help="never ask a Sparkplug node for its births")
    add = parser.add_argument_group("what the broker cannot tell").add_argument
    add("--positions", type=Path, metavar="CSV", help="a table of detectors and sources")
    add("--detectors", type=Path, metavar="CSV", help="a table of detectors alone")
    add("--sources", type=Path, metavar="CSV", help="a table of sources alone")
    add("--gas", choices=get_args(GasName), help="that the detectors measure")
    add("--unit", choices=get_args(GasUnit), metavar="UNIT", help="of gas: ppm, %%vol or %%LEL")
    add("--wind-unit", choices=get_args(SpeedUnit), help="of wind speed")
    add = parser.add_argument_group("logging in").add_argument
    add("--username")
    add("--password-file", type=Path, metavar="FILE")
    add("--allow-clear-password", action="store_true", help="send it without TLS")
    add("--ca-file", type=Path, metavar="FILE", help="turns on TLS")
    add("--cert-file", type=Path, metavar="FILE")
    add("--key-file", type=Path, metavar="FILE")


def run(args: Namespace) -> None:
    from plumewatch.commissioning.discovery import LONGEST_S, Discovery
    from plumewatch.commissioning.draft import Answers, site_text
    from plumewatch.commissioning.plan import plan_areas, remarks
    from plumewatch.commissioning.positions import read_positions

    output = args.output
    if output.exists() or not output.absolute().parent.is_dir():
        cause = "it exists already" if output.exists() else "its folder does not exist"
        raise UserError(f"cannot write {output}: {cause}. Choose another with --output.")
    blank = _blank_site(args)
    tables = (args.positions, ""), (args.detectors, "detector"), (args.sources, "source")
    places, position_unit = read_positions([table for table in tables if table[0]])

    limit = f"for up to {args.seconds or LONGEST_S:g} s"
    print(f"Listening to {args.topic} on {args.broker} {limit}. Ctrl-C stops early.", flush=True)
    discovery = Discovery(blank, ask_rebirth=not args.no_rebirth)
    survey = discovery.listen(args.topic, places, args.seconds)
    for line in discovery.summary():
        print(printable(line))

    areas = plan_areas(places, survey)
    site = replace(blank, inputs=discovery.inputs_for({t for a in areas for t in a.tags}))
    text = site_text(
        site, areas, survey, Answers(args.gas, args.unit, args.wind_unit, position_unit)
    )
    with output.open("x", encoding="utf-8") as file:
        file.write(text)
    for line in remarks(areas, survey):
        print(printable(line))
    try:
        site_from(tomllib.loads(text), output)
        print(f"Wrote {output}. Next:")
    except UserError as error:
        print(f"Wrote {output}. Fill in what is left:\n{error}\nThen:")
    for command in ("check --live", "run", "alarms"):
        print(f"  plumewatch {command} {shlex.quote(str(output))}")


def _blank_site(args: Namespace) -> Site:
    try:
        topics.check(args.topic)
        address = urlsplit(args.broker if "//" in args.broker else f"mqtt://{args.broker}")
        if address.scheme not in ("mqtt", "tcp", "mqtts", "ssl") or not address.hostname:
            raise ValueError("give the broker as HOST, HOST:PORT or mqtts://HOST:PORT")
        if address.username:
            raise ValueError("give the login with --username and --password-file")
        login = {key: getattr(args, key) for key in _LOGIN}
        tls = address.scheme in ("mqtts", "ssl")
        broker = Broker(host=address.hostname, port=address.port, tls=tls, **login)
    except ValueError as error:
        raise UserError(f"{error}.") from error
    try:
        return Site(gateway=msgspec.convert({"id": args.id}, Gateway), broker=broker)
    except msgspec.ValidationError:
        raise UserError("--id goes into topics: it needs text with no /, + or #.") from None
