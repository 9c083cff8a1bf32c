"""A surrogate beside the yard, which takes signed models."""

from plumewatch.models.signing import Deployment, read_private_key, write_keys
from tests.faults.rig import ROOT
from tests.faults.yard import kepware
from tests.support import surrogates

COLUMN = surrogates.SITE[surrogates.SITE.index("[[surrogates]]") :].format() + surrogates.KEYED
TAGS = ("flow", "heat", "pressure", "purity", "duty")


def install_column(folder):
    write_keys(folder / "plant.key", folder / "plant.pub")
    surrogates.trained().bundle.write(folder / "column.bundle")
    surrogates.trained().offline.write(folder / "column.bundle")


def send_column(sensors, row, stamp, referenced=True):
    readings = [(tag, float(value), stamp) for tag, value in zip(TAGS, row, strict=True)]
    sensors.publish("plant/kepware", kepware(readings if referenced else readings[:3]))


def deploy(rig, name, bundle):
    """Returns once the gateway runs it."""
    deployment = Deployment(gateway="north", name=name, cause="push", bundle=bundle.pack())
    signed = deployment.sign(read_private_key(rig.folder / "plant.key"))
    retrainer = rig.broker.user("retrainer", f"{ROOT}model/{name}/status")
    retrainer.publish(f"{ROOT}model/{name}/deploy", signed)
    retrainer.wait_for("status", lambda status: status["version"] == bundle.manifest.version)
    retrainer.close()
