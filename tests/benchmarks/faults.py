"""The fault suite at full size, on Mosquitto and real processes. It exits with 1 on a miss.

python -m tests.benchmarks.faults [TRIAL ...] [--seed 0]
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults import crashes, disk, endurance, floods
from tests.faults.audit import WRONGS

TRIALS = {
    "kills": lambda folder, seed: crashes.kills(folder, 200, seed),
    "outages": lambda folder, seed: crashes.outages(folder, 50, seed),
    "calls": lambda folder, _: disk.fail_each_call(folder),
    "malformed": lambda folder, seed: floods.malformed(folder, 1_000_000, seed),
    "noisy": lambda folder, _: floods.noisy(folder, seconds=20, per_second=5000),
    "soak": lambda folder, _: endurance.soak(folder, days=30, swaps=100),
    "wear": lambda folder, _: endurance.wear(folder, hours=2),
}
CEILINGS = dict.fromkeys(WRONGS, 0) | {"unlike replay": 0, "growth, %": 5, "MB a day": 50}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=", ".join(TRIALS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.trials) - TRIALS.keys():
        parser.error(f"there is no trial {min(unknown)}")
    missed = []
    for name in args.trials or TRIALS:
        with TemporaryDirectory() as folder:
            found = TRIALS[name](Path(folder), args.seed)
        print(name, json.dumps(found), flush=True)
        missed += [f"{name}: {key}" for key, most in CEILINGS.items() if found.get(key, 0) > most]
    sys.exit(f"Missed {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
