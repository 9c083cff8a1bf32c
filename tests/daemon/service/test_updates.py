import shutil
from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from nacl.signing import SigningKey

from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.errors import UserError
from plumewatch.messages.surrogate import Prediction
from plumewatch.models.bundle import Check, Manifest
from plumewatch.models.files import load_models
from plumewatch.models.signing import Deployment, read_private_key, write_keys
from plumewatch.service.updates import Updates
from plumewatch.site.load import load_site
from tests.support.surrogates import KEYED, of_type, plant, play, shifted_bundle, write_site

# An installed bundle, and the record of version 2 that release 3d51270 deployed over it.
SPECIMEN = Path(__file__).with_name("specimen")


class Gateway:
    def __init__(self, site_file):
        self.site_file, site = site_file, load_site(site_file)
        installed = load_models(site)
        self.monitor = SurrogateMonitor(site.surrogates[0], installed["column"])
        self.updates = Updates(site, installed, lambda _, model: self.monitor.swap(model))
        self.frames = 0

    def signed(self, bundle, key=None, **fields):
        fields = {"gateway": "north", "name": "column", "cause": "push"} | fields
        packed = bundle if isinstance(bundle, bytes) else bundle.pack()
        key = key or read_private_key(self.site_file.with_name("plant.key"))
        return Deployment(bundle=packed, **fields).sign(key)

    def receive(self, message):
        return [status for _, status, _ in self.updates.receive("model/column/deploy", message)]

    def deploy(self, bundle, **fields):
        return self.receive(self.signed(bundle, **fields))[0]

    def versions(self, rows):
        """Of the model that predicted each row."""
        published = []
        for row in rows:
            self.frames += 1
            published += (latest := play(self.monitor, [row], self.frames))
            self.updates.observe(latest)
        return [each.model for each in of_type(Prediction, published)]

    @property
    def status(self):
        return self.updates.report()[0].message


@pytest.fixture
def gateway(tmp_path):
    write_keys(tmp_path / "plant.key", tmp_path / "plant.pub")
    return Gateway(write_site(tmp_path, extra=KEYED))


def with_hole(bundle, flow):
    """The same graph, but giving NaN wherever the flow exceeds `flow`."""
    model = onnx.load_from_string(bundle.graph)
    model.graph.node[-1].output[0] = "sound"
    for name, value in {"limit": flow, "zero": 0, "first": [[1], [0], [0]]}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    model.graph.node.extend(
        onnx.helper.make_node(kind, inputs, [output])
        for kind, inputs, output in [
            ("MatMul", ["inputs", "first"], "flow"),
            ("Sub", ["limit", "flow"], "room"),
            ("Sqrt", ["room"], "root"),
            ("Mul", ["root", "zero"], "hole"),
            ("Add", ["sound", "hole"], "outputs"),
        ]
    )
    inputs, outputs = bundle.checks[0].inputs["inputs"].array(), bundle.checks[0].outputs["outputs"]
    safe = inputs[:, 0] < flow
    check = Check.of({"inputs": inputs[safe]}, {"outputs": outputs.array()[safe]})
    return replace(bundle, graph=model.SerializeToString(), checks=(check,))


def with_spec(bundle, **changes):
    spec = replace(bundle.manifest.spec, **changes)
    return replace(bundle, manifest=replace(bundle.manifest, spec=spec))


def test_a_signed_model_is_swapped_in_reported_and_kept_over_a_restart(gateway):
    message = gateway.signed(shifted_bundle(0.1))
    (status,) = gateway.receive(message)
    assert (status.version, status.update.result) == (2, "accepted")
    restarted = Gateway(gateway.site_file)
    assert restarted.receive(message) == []  # the retained message, once more
    assert (restarted.versions(plant(1)), restarted.status) == ([2], status)


def renamed_input():
    first, *rest = shifted_bundle().manifest.spec.inputs
    return with_spec(shifted_bundle(), inputs=(replace(first, tag="level"), *rest))


REFUSED = {
    "forged": (lambda g: g.signed(shifted_bundle(), SigningKey.generate()), "signature"),
    "unsigned": (lambda g: shifted_bundle().pack(), "signature"),
    "tiny": (lambda g: b"x", "signature"),
    "truncated": (lambda g: g.signed(shifted_bundle())[:-1], "signature"),
    "truncated, then signed": (lambda g: g.signed(shifted_bundle().pack()[:-99]), "not a whole"),
    "oversized": (lambda g: g.signed(bytes(2_000_000)), "limit"),
    "old": (lambda g: g.signed(shifted_bundle(version=1)), "not above 1"),
    "another gateway's": (lambda g: g.signed(shifted_bundle(), gateway="south"), "on south"),
    "another model's": (lambda g: g.signed(shifted_bundle(), name="kiln"), "for kiln"),
    "other tags": (lambda g: g.signed(renamed_input()), "level"),
    "wrong known pairs": (
        lambda g: g.signed(replace(shifted_bundle(), graph=shifted_bundle(1.0).graph)),
        "known outputs",
    ),
    "NaN within its ranges": (lambda g: g.signed(with_hole(shifted_bundle(), 57)), "finite"),
    "another origin": (
        lambda g: g.signed(with_spec(shifted_bundle(), origin="x"), cause="retraining"),
        "another model",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_bundle_is_refused_with_the_reason_and_the_old_model_runs_on(gateway, fault):
    make, reason = REFUSED[fault]
    (status,) = gateway.receive(make(gateway))
    assert (status.version, status.update.result) == (1, "refused")
    assert reason in status.update.reason
    assert gateway.versions(plant(1)) == Gateway(gateway.site_file).versions(plant(1)) == [1]
    assert gateway.deploy(shifted_bundle()).version == 2


def test_an_earlier_message_cannot_be_replayed_even_after_a_restart(gateway):
    earlier = gateway.signed(shifted_bundle(version=2))
    gateway.receive(earlier)
    gateway.deploy(shifted_bundle(version=3))
    (status,) = Gateway(gateway.site_file).receive(earlier)
    assert (status.version, status.update.result) == (3, "refused")


def test_with_no_public_key_nothing_is_accepted(gateway, tmp_path):
    status = Gateway(write_site(tmp_path)).deploy(shifted_bundle())
    assert (status.version, status.accepts_updates) == (1, False)
    assert "public_key" in status.update.reason


def test_a_private_key_in_place_of_the_public_one_is_an_error(gateway, tmp_path):
    with pytest.raises(UserError, match="another kind of key"):
        Gateway(write_site(tmp_path, extra=KEYED.replace(".pub", ".key")))


def test_a_model_that_does_worse_in_service_is_rolled_back_for_good(gateway):
    gateway.deploy(shifted_bundle(0.01, version=2))
    gateway.versions(plant(50))
    assert not gateway.status.on_probation
    worse = gateway.signed(shifted_bundle(2.0, version=3))
    gateway.receive(worse)
    restarted = Gateway(gateway.site_file)
    assert restarted.versions(plant(10)) == [3] * 8 + [2] * 2
    assert restarted.status.update.result == "rolled back"
    restarted = Gateway(gateway.site_file)
    assert restarted.receive(worse) == []
    assert restarted.versions(plant(1)) == [2]


def test_two_bad_models_in_a_row_fall_back_to_the_good_one(gateway):
    gateway.deploy(shifted_bundle(2.0, version=2))
    gateway.deploy(shifted_bundle(2.1, version=3))
    assert gateway.versions(plant(10))[-1] == 1


def test_a_better_model_stays_in_spite_of_wild_references(gateway):
    gateway.deploy(shifted_bundle(3.0))
    rows = plant(60)
    rows[:, 3] += np.where(np.arange(60) % 7 == 2, -15, 3)
    assert set(gateway.versions(rows)) == {2}


def test_an_operators_rollback_is_not_undone(gateway):
    gateway.deploy(shifted_bundle(2.0), cause="rollback")
    assert set(gateway.versions(plant(20))) == {2}


def test_a_model_that_gives_nan_in_service_is_rolled_back_at_once(gateway):
    gateway.deploy(with_hole(shifted_bundle(), 70))
    assert gateway.versions([[flow, 200, 5, np.nan, np.nan] for flow in (50, 75, 75)]) == [2, 1]


def test_a_newly_installed_model_displaces_the_deployed_one(gateway, tmp_path):
    message = gateway.signed(shifted_bundle(version=5))
    gateway.receive(message)
    with_spec(shifted_bundle(version=1), origin="new").write(tmp_path / "column.bundle")
    restarted = Gateway(gateway.site_file)
    restarted.receive(message)
    status = restarted.status
    assert (status.version, status.origin, status.highest) == (1, "new", 5)


@pytest.fixture(params=["today's manifest", "a manifest with a new field"])
def upgrade(request, monkeypatch):
    """Stands for installing a later release."""
    if request.param == "today's manifest":
        return lambda: None
    later = msgspec.defstruct("Manifest", [("note", str, "")], bases=(Manifest,), kw_only=True)
    return lambda: monkeypatch.setattr("plumewatch.models.bundle.Manifest", later)


def test_a_deployed_model_outlives_an_upgrade(gateway, upgrade):
    gateway.deploy(shifted_bundle())
    upgrade()
    assert Gateway(gateway.site_file).versions(plant(1)) == [2]


def test_a_record_with_the_legacy_digest_holds_for_its_own_installed_model(gateway, upgrade):
    folder = gateway.site_file.parent
    shutil.copy(SPECIMEN / "column.bundle", folder)
    shutil.copytree(SPECIMEN / "models", folder / "state" / "models")
    upgrade()
    assert Gateway(gateway.site_file).versions(plant(1)) == [2]
    with_spec(shifted_bundle(version=1), origin="new").write(folder / "column.bundle")
    assert Gateway(gateway.site_file).versions(plant(1)) == [1]


def test_an_unwritable_disk_or_a_damaged_file_stops_nothing(gateway, tmp_path):
    gateway.deploy(shifted_bundle())
    (saved,) = (tmp_path / "state" / "models").iterdir()
    saved.write_bytes(saved.read_bytes()[:100])
    saved.with_suffix(".draft").mkdir()
    restarted = Gateway(gateway.site_file)
    assert restarted.versions(plant(1)) == [1]
    status = restarted.deploy(shifted_bundle())
    assert (status.version, status.saved) == (2, False)
