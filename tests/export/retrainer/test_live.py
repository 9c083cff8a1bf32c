"""The whole loop, with a broker and real processes."""

import signal
import stat
import time
from contextlib import closing, suppress
from itertools import product

import msgspec
import numpy as np
import psutil
import pytest

from plumewatch.models.files import BUILT_IN_LEAK_MODEL
from plumewatch.models.signing import Deployment, read_public_key
from plumewatch.site.load import load_site
from plumewatch_export.cli import main
from plumewatch_export.retrainer import sending
from plumewatch_export.retrainer.store import Store, Target, folder_of
from tests.support.broker import OPEN, Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.surrogates import (
    KEYED,
    START,
    plant,
    retrainer,
    samples_of,
    shifted_bundle,
    write_site,
)
from tests.support.turbine import prepare, publish_row, shifted_rows

AREA = """
[[areas]]
name = "yard"
gas = "methane"
period_s = 60
wind = { speed = "speed", direction = "from" }
detectors = [{ tag = "A", position = [10, 0, 2], unit = "ppm" }]
sources = [{ name = "Tank", position = [0, 0, 2] }]
"""


def export(*arguments):
    return main([str(each) for each in arguments])


def test_keygen_keeps_the_key_private_and_overwrites_nothing(tmp_path):
    assert export("keygen", tmp_path / "plant") == 0
    key = (tmp_path / "plant.key").read_bytes()
    assert stat.S_IMODE((tmp_path / "plant.key").stat().st_mode) == 0o600
    assert export("keygen", tmp_path / "plant") == 2
    assert (tmp_path / "plant.key").read_bytes() == key


def test_a_shifted_turbine_gets_a_new_model_and_misses_no_prediction(field_data, broker, tmp_path):
    site, rows = prepare(field_data, tmp_path, broker.port), shifted_rows(field_data)
    client = broker.client("plumewatch/#")
    with Daemon(site), retrainer(site) as upstream:
        client.wait_for("turbine/status")
        wait_until(lambda: "Connected" in upstream.log)
        for n, row in enumerate(rows):
            publish_row(client, n, row)
            if n == 100:
                client.wait_for("emissions/status", lambda status: status["version"] > 1)
            time.sleep(0.01)
        wait_until(lambda: len(client.payloads("prediction")) >= 250)
    predictions = client.payloads("prediction")
    errors = abs([each["raw"]["NOX"] for each in predictions] - rows[:, -1])
    assert len({each["time"] for each in predictions}) == 250
    assert errors[200:].mean() < errors[:10].mean() / 2


def test_a_killed_retrainer_loses_no_sample_and_leaves_no_worker(mosquitto, broker, tmp_path):
    site, target = write_site(tmp_path, broker.port), Target("south", "column")
    export("keygen", tmp_path / "plant")
    client = broker.client("plumewatch/south/model/column/deploy")
    samples = samples_of(plant(40) + np.array([0, 0, 0, 4, 0]))

    def publish(some):
        for each in some:
            client.publish("plumewatch/south/surrogate/column/sample", msgspec.json.encode(each))
        client.flush()

    first = retrainer(site, "--gateway", "south").start()
    try:
        wait_until(lambda: "Connected" in first.log)
        workers = psutil.Process(first.process.pid).children()
        publish(samples[:10])
    finally:
        first.stop(signal.SIGKILL)
    publish(samples[5:])
    with retrainer(site, "--gateway", "south") as second:
        wait_until(lambda: client.received)
    assert second.process.returncode == 0
    with closing(Store(folder_of(load_site(site)))) as store:
        assert len(store.samples(target)) == 40

    def alive(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() != psutil.STATUS_ZOMBIE

    assert workers
    wait_until(lambda: not any(map(alive, workers)))


def test_two_retrainers_split_a_fleet_and_each_gateway_gets_one_model(broker, tmp_path):
    site, gateways = write_site(tmp_path, broker.port), [f"unit-{n}" for n in range(8)]
    export("keygen", tmp_path / "plant")
    client = broker.client("plumewatch/+/model/column/deploy")
    first, second = (retrainer(site, "--share", f"{k}/2", "--jobs", 1) for k in (1, 2))
    with first, second:
        wait_until(lambda: first.log.count("Connected") == 2)  # they share the log
        for sample, name in product(samples_of(plant(15) + np.array([0, 0, 0, 4, 0])), gateways):
            topic = f"plumewatch/{name}/surrogate/column/sample"
            client.publish(topic, msgspec.json.encode(sample))
        wait_until(lambda: len(client.received) >= len(gateways), timeout=120)
    key = read_public_key(tmp_path / "plant.pub")
    sent = [Deployment.verify(bytes(each.payload), key) for each in client.received]
    assert sorted(each.gateway for each in sent) == gateways
    assert len({each.sender for each in sent}) == 2


def test_a_laboratory_result_that_is_hours_late_meets_its_own_inputs(broker, tmp_path):
    client, rows = broker.client("plumewatch/#"), plant(180)
    with Daemon(write_site(tmp_path, broker.port)):
        client.wait_for("north/status")
        for n, row in enumerate(rows[:, :3].tolist()):
            for tag, value in zip(("flow", "heat", "pressure"), row, strict=True):
                client.publish(f"plant/{tag}", {"value": value, "time": START + 60 * n})
        client.publish("plant/purity", {"value": rows[5, 3], "time": START + 60 * 5 + 20})
        sample = client.wait_for("column/sample")
    assert list(sample["inputs"].values()) == rows[5, :3].tolist()
    assert (sample["measured"], sample["breach"]) == ({"purity": rows[5, 3]}, False)


@pytest.mark.usefixtures("mosquitto")
def test_a_push_that_the_acl_drops_is_not_reported_as_sent(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sending, "ECHO_WAIT_S", 0.3)
    (tmp_path / "acl").write_text("topic read #\n")
    export("keygen", tmp_path / "plant")
    with Broker(tmp_path, f"{OPEN}\nacl_file {tmp_path / 'acl'}") as broker:
        site, bundle = write_site(tmp_path, broker.port), tmp_path / "column.bundle"
        assert export("push", site, bundle, "--key", tmp_path / "plant.key") == 2
    assert "allow plumewatch/north/model/column/deploy in its ACL" in capsys.readouterr().err


def test_an_operator_pushes_lists_and_rolls_back(broker, tmp_path, capsys):
    site = write_site(tmp_path, broker.port, extra=KEYED + AREA)
    for name in ("plant", "stranger"):
        export("keygen", tmp_path / name)
    key, bundle = ("--key", tmp_path / "plant.key"), tmp_path / "new.bundle"
    shifted_bundle(0.5).write(bundle)
    client = broker.client("plumewatch/#")
    with Daemon(site):
        client.wait_for("column/status")
        assert export("push", site, bundle, *key) == 0
        assert export("rollback", site, *key, "--name", "column") == 0
        assert export("rollback", site, *key, "--name", "column") == 2
        assert export("push", site, BUILT_IN_LEAK_MODEL, *key) == 0
        assert export("rollback", site, *key, "--name", "yard", "--to", 1) == 0
        assert export("push", site, bundle, "--key", tmp_path / "stranger.key") == 2
    assert export("versions", site, "--name", "column") == 0
    printed = capsys.readouterr()
    assert "north/column now runs version 2.\nnorth/column now runs version 3." in printed.out
    assert "north/yard now runs version 2.\nnorth/yard now runs version 3." in printed.out
    assert "no such earlier version" in printed.err
    assert "version 4 was refused: its signature is wrong" in printed.err
    listed = [line.split()[4] for line in printed.out.splitlines() if line.startswith("  version")]
    assert listed == ["push", "rollback", "push", "installed"]
