"""Trains, studies and retrains Plumewatch's models.

Example:
  plumewatch-export surrogate site.toml history.csv
"""

import sys
from collections.abc import Sequence

from plumewatch.commandline import dispatch

COMMANDS = {
    "leak": "train and export a site's leak models",
    "built-in": "rebuild the built-in leak model",
    "experiment": "compare the published leak network with ours on simulated releases",
    "coverage": "show how well a layout sees each source, and propose a better one",
    "rehearse": "play a simulated leak to consumers, marked as a drill",
    "surrogate": "train and export a site's surrogates",
    "design": "write a Latin hypercube design as CSV",
    "study": "compare the strategies that maintain a surrogate",
    "keygen": "make a key pair for signing models",
    "retrain": "run the upstream retrainer",
    "versions": "list the retrainer's versions and decisions",
    "push": "sign a bundle and send it to a gateway",
    "rollback": "send a gateway an earlier model",
    "demo": "play a simulated plant to the real daemon",
}
_TRAINING_ONLY = {"tensorflow", "keras", "keras_tuner", "tf2onnx", "distributed"}


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return dispatch("plumewatch-export", __doc__, COMMANDS, arguments)
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        extra = "export" if library in _TRAINING_ONLY else "retrain"
        print(
            f"plumewatch-export: this command needs {library}. Install Plumewatch with its "
            f"`{extra}` extra: in a clone, pip install '.[{extra}]'",
            file=sys.stderr,
        )
        return 2
