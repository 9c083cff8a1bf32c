"""Prints the JSON Schema of the site file or of a message, or the AsyncAPI document.

Examples:
  plumewatch schema site > site.schema.json
  plumewatch schema leak-alarm
  plumewatch schema asyncapi > asyncapi.json
"""

import json
from argparse import ArgumentParser, Namespace

from plumewatch import schemas


def describe(parser: ArgumentParser) -> None:
    names = ["site", "asyncapi", *schemas.message_types()]
    parser.add_argument("name", choices=names, metavar="NAME", help=", ".join(names))


def run(args: Namespace) -> None:
    if args.name == "site":
        document = schemas.site_schema()
    elif args.name == "asyncapi":
        document = schemas.asyncapi()
    else:
        document = schemas.message_schema(schemas.message_types()[args.name])
    print(json.dumps(document, indent=2, allow_nan=False))
