"""The retrainer on Mosquitto: one real gateway on turbine data, then a simulated fleet.

python -m tests.benchmarks.fleet [--gateways 200] [--field-data FOLDER]
"""

import argparse
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil
from msgspec.structs import replace

from plumewatch.models.signing import Deployment, read_public_key, write_keys
from plumewatch.site.load import load_site
from plumewatch_export.retrainer.store import Store, folder_of
from plumewatch_export.surrogate.conversion import to_bundle
from plumewatch_export.surrogate.network import Network
from plumewatch_export.surrogate.training import train
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.surrogates import COLUMN, SITE, plant, retrainer, samples_of, write_site
from tests.support.turbine import prepare, publish_row, shifted_rows


def live(folder, broker, data):
    site, rows = prepare(data, folder, broker.port), shifted_rows(data)
    client = broker.client("plumewatch/#")
    with Daemon(site), retrainer(site):  # rows flow once the gateway is up, ready or not
        client.wait_for("turbine/status")
        began = time.monotonic()
        for n, row in enumerate(rows):
            time.sleep(max(0, began + n * 20 / len(rows) - time.monotonic()))
            publish_row(client, n, row)
        wait_until(lambda: len(client.payloads("prediction")) >= len(rows))
    predictions = client.payloads("prediction")
    errors = abs([each["raw"]["NOX"] for each in predictions] - rows[:, -1])
    swapped = [each["model"] > 1 for each in predictions].index(True)
    print(
        f"Live: {len(predictions)} predictions for {len(rows)} rows; a new model from row "
        f"{swapped}; raw NOX error {errors[:swapped].mean():.1f} before it, "
        f"{errors[-50:].mean():.1f} over the last 50"
    )


def write_models(folder, port):
    """The usual model of 50 units, and one so wide that a round takes a hundred times as long."""
    site, slow_site = write_site(folder, port), folder / "slow.toml"
    slow_site.write_text(SITE.format(gateway="slow", port=port).replace("column.b", "slow.b"))
    trained = train(COLUMN, plant(1000, seed=0))
    wide = to_bundle(Network.random((3, 5000, 2), "tanh", 0), trained.bundle.manifest.spec, 1, {})
    for name, bundle in (("column", trained.bundle), ("slow", wide)):
        bundle.write(folder / f"{name}.bundle")
        trained.offline.write(folder / f"{name}.bundle")
    write_keys(folder / "plant.key", folder / "plant.pub")
    return site, slow_site


def usage(daemons):
    """CPU seconds and resident megabytes, workers included."""
    parents = [psutil.Process(each.process.pid) for each in daemons]
    family = parents + [child for each in parents for child in each.children()]
    return np.sum([(sum(p.cpu_times()[:2]), p.memory_info().rss / 1e6) for p in family], axis=0)


def fleet(folder, broker, count, shares):
    site, slow_site = write_models(folder, broker.port)
    client = broker.client("plumewatch/+/model/+/deploy")
    gateways = [f"unit-{n}" for n in range(count)]
    changed = samples_of(plant(15) + np.array([0, 0, 0, 4, 0]))
    quiet = [replace(each, breach=False) for each in samples_of(plant(100), first=15)]

    def publish(names, samples):
        for sample in samples:
            for name in names:
                topic = f"plumewatch/{name}/surrogate/column/sample"
                client.publish(topic, msgspec.json.encode(sample))
        client.flush()

    def seconds_until_deployed(names):
        began, wanted = time.monotonic(), len(client.received) + len(names)
        publish(names, changed)
        wait_until(lambda: len(client.received) >= wanted, timeout=60 + 2 * len(names))
        return time.monotonic() - began

    with ExitStack() as stack:
        daemons = [
            stack.enter_context(retrainer(site, slow_site, "--share", f"{k + 1}/{shares}"))
            for k in range(shares)
        ]
        wait_until(lambda: daemons[0].log.count("Connected") >= shares)
        seconds_until_deployed([f"warm-{n}" for n in range(8)])
        before = usage(daemons)
        whole = seconds_until_deployed(gateways)
        retrained = usage(daemons)
        publish(gateways, quiet)
        with closing(Store(folder_of(load_site(site)))) as store:
            units = [each for each in store.targets() if each.gateway in gateways]
            wait_until(
                lambda: all(store.progress(t).received == 115 for t in units[::-1]), count + 60
            )
        stored = usage(daemons)
        alone = np.median([seconds_until_deployed([f"alone-{n}"]) for n in range(5)])
        publish(["slow"], changed)
        time.sleep(1)
        beside = np.median([seconds_until_deployed([f"beside-{n}"]) for n in range(5)])
    key = read_public_key(folder / "plant.pub")
    sent = [Deployment.verify(bytes(each.payload), key) for each in client.received]
    sent = [each for each in sent if each.gateway in gateways]
    print(
        f"{count} gateways, {shares} retrainer(s): {len(sent)} models for "
        f"{len({each.gateway for each in sent})} gateways from "
        f"{len({each.sender for each in sent})} sender(s) in {whole:.0f} s\n"
        f"  CPU {(retrained - before)[0] / count:.2f} s a round, "
        f"{(stored - retrained)[0] / count / len(quiet) * 1e6:.0f} us a sample; "
        f"memory {stored[1]:.0f} MB\n"
        f"  samples to signed model: {alone:.2f} s alone, {beside:.2f} s beside a slow model"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateways", type=int, default=200)
    parser.add_argument("--field-data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    runs = [(fleet, args.gateways, shares) for shares in (1, 2)]
    if args.field_data.is_dir():
        runs.insert(0, (live, args.field_data))
    else:
        print(f"Skipped the live turbine: no field data at {args.field_data}")
    for run, *settings in runs:
        with TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
            run(Path(folder), broker, *settings)


if __name__ == "__main__":
    main()
