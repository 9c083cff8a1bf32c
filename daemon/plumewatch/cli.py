"""Names the leaking source from gas detectors and wind, and runs process surrogates.

Example:
  plumewatch check site.toml && plumewatch run site.toml
"""

from collections.abc import Sequence

from plumewatch.commandline import dispatch

COMMANDS = {
    "init": "listen to a broker and write a site file",
    "check": "validate a site file and its models",
    "run": "run the daemon",
    "replay": "run the core over recorded readings",
    "alarms": "list the alarms that need attention",
    "ack": "acknowledge an alarm",
    "close": "close a leak alarm that is waiting for evidence",
    "shelve": "set an alarm aside for a time",
    "inhibit": "ignore a detector for a time, as for a bump test",
    "history": "show or export past alarms and operator actions",
    "schema": "print a JSON Schema or the AsyncAPI document",
}


def main(arguments: Sequence[str] | None = None) -> int:
    return dispatch("plumewatch", __doc__, COMMANDS, arguments)
