"""Runs one command of a program, importing no other, so that each starts quickly."""

import argparse
import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module

from plumewatch.errors import UserError


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(parser.prog, version("plumewatch"))
        parser.exit()


def dispatch(
    program: str, about: str, commands: Mapping[str, str], arguments: Sequence[str] | None
) -> int:
    """`commands` maps each name to its summary. A module's docstring is its help, with examples."""
    # Our arrays are small: more BLAS threads only cost memory, and spin on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    words = list(sys.argv[1:] if arguments is None else arguments)
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog=program, description=about, formatter_class=layout)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in commands.items():
            command = choices.add_parser(name, help=summary, formatter_class=layout)
            if words[:1] == [name]:
                module = import_module(f"{program}.commands.{name}".replace("-", "_"))
                command.description = module.__doc__
                module.describe(command)
        args = parser.parse_args(words)
        return int(module.run(args) or 0)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UserError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
