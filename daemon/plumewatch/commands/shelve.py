"""Sets an alarm aside for up to 7 days. It is still published, marked as shelved.

Example:
  plumewatch shelve site.toml pad/fault --for 8h --why "spare part on order"
"""

from argparse import ArgumentParser, Namespace

from plumewatch.commands.operating import add_order, order


def describe(parser: ArgumentParser) -> None:
    add_order(parser, "ALARM", "as `plumewatch alarms` names it", timed=True)


def run(args: Namespace) -> None:
    order("shelve", args)
