"""Closes a leak alarm that is waiting for evidence, once someone has checked the area.

It is refused while a working detector reads gas. More gas raises the alarm again.

Example:
  plumewatch close site.toml pad/leak --why "flange tightened, and checked with a sniffer"
"""

from argparse import ArgumentParser, Namespace

from plumewatch.commands.operating import add_order, order


def describe(parser: ArgumentParser) -> None:
    add_order(parser, "ALARM", "as `plumewatch alarms` names it", timed=False)


def run(args: Namespace) -> None:
    order("close", args)
