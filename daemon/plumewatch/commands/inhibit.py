"""Ignores one detector for up to 24 hours. Its readings neither raise nor clear an alarm.

Example:
  plumewatch inhibit site.toml NE --for 15m --why "bump test"
"""

from argparse import ArgumentParser, Namespace

from plumewatch.commands.operating import add_order, order


def describe(parser: ArgumentParser) -> None:
    add_order(parser, "TAG", "the detector's tag", timed=True)


def run(args: Namespace) -> None:
    order("inhibit", args)
