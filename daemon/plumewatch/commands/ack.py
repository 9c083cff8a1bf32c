"""Acknowledges an alarm. A latched alarm whose cause has gone then clears.

Example:
  plumewatch ack site.toml pad/leak --why "crew sent"
"""

from argparse import ArgumentParser, Namespace

from plumewatch.commands.operating import add_order, order


def describe(parser: ArgumentParser) -> None:
    add_order(parser, "ALARM", "as `plumewatch alarms` names it", timed=False)


def run(args: Namespace) -> None:
    order("ack", args)
