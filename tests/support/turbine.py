"""The gas turbine's soft sensor, set up as a user would."""

import functools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from plumewatch_export.cli import main
from tests.support.daemon import copy_site
from tests.support.surrogates import KEYED

TAGS = ("AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP", "CO", "NOX")
START = 1_699_999_200


def prepare(field_data, folder, port=1883):
    """A site with keys, and a model trained on every seventh row of 2011."""
    site = copy_site(field_data / "gas-turbine/site.toml", folder, port, KEYED)
    for name, content in _model_files(field_data).items():
        (folder / name).write_bytes(content)
    assert main(["keygen", str(folder / "plant")]) == 0
    return site


@functools.cache
def _model_files(field_data):
    header, *lines = (field_data / "gas-turbine/gt_2011.csv").read_text().splitlines()
    with TemporaryDirectory() as name:
        folder = Path(name)
        site = copy_site(field_data / "gas-turbine/site.toml", folder)
        (folder / "offline.csv").write_text("\n".join([header, *lines[::7]]))
        assert main(["surrogate", str(site), str(folder / "offline.csv")]) == 0
        return {each.name: each.read_bytes() for each in folder.glob("emissions.*")}


def rows_of(field_data, year):
    return np.loadtxt(field_data / f"gas-turbine/gt_{year}.csv", delimiter=",", skiprows=1)


def shifted_rows(field_data):
    rows = rows_of(field_data, 2012)[:250]
    rows[:, TAGS.index("NOX")] += 25
    return rows


def publish_row(client, number, row):
    for tag, value in zip(TAGS, row.tolist(), strict=True):
        client.publish(f"plant/{tag}", {"value": value, "time": START + 3600 * number})
