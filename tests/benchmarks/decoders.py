"""CPU time a reading for each decoder, at ten tags a message and at a hundred.

python -m tests.benchmarks.decoders [--readings 10000]
"""

import argparse
import random
import time

from plumewatch.readings import Now
from tests.support.payloads import PRODUCERS, intake_for, without_holds

START = 1_704_448_800.0
CASES = {name: (producer, {}) for name, producer in PRODUCERS.items()} | {
    "json, on change": (PRODUCERS["json"], {"on_change": True, "alive_s": 120}),
    "kepware, on change": (PRODUCERS["kepware"], {"on_change": True, "alive_s": 120}),
}


def microseconds(producer, settings, tag_count, readings):
    rng, tags = random.Random(0), [f"GD{n}" for n in range(tag_count)]
    messages = [
        (topic, payload, False, Now(stamp + 1, stamp - START))
        for stamp in (START + 60 * n for n in range(1, 1 + readings // tag_count))
        for topic, payload in producer.publish({t: round(rng.random(), 3) for t in tags}, stamp)
    ]
    intake = intake_for(producer.input | settings, tags=tags)
    for topic, payload in producer.greet(dict.fromkeys(tags, 0), START):
        intake.decode(topic, payload, False, Now(START, 0))
    began = time.process_time()
    decoded = [intake.decode(*message) for message in messages]
    spent = time.process_time() - began
    count = sum(len(without_holds(each)) for each in decoded)
    assert count == readings, intake.problem
    return 1e6 * spent / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=10_000, help="at the usual size")
    readings = parser.parse_args().readings
    print("| Producer | µs a reading, 10 tags | 100 tags, ten times the readings |\n|---|---|---|")
    for name, case in CASES.items():
        usual, large = microseconds(*case, 10, readings), microseconds(*case, 100, 10 * readings)
        print(f"| {name} | {usual:.1f} | {large:.1f} |", flush=True)


if __name__ == "__main__":
    main()
