import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from plumewatch.cli import main as gateway_main
from plumewatch.core.surrogate.predictor import Predictor
from plumewatch.errors import UserError
from plumewatch.models.files import read_bundle
from plumewatch.models.model import Model
from plumewatch.site.load import load_site
from plumewatch_export.cli import main
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.offline import OfflineSet, in_units, standardised
from plumewatch_export.surrogate.training import train
from tests.support.surrogates import COLUMN, SITE, plant, trained, write_table


def test_the_graph_scales_for_itself_and_agrees_with_scikit_learn():
    inputs, (network, spec) = plant(3)[:, :3], from_bundle(trained().bundle)
    expected = in_units(network.mlp().predict(standardised(inputs, spec.inputs)), spec.outputs)
    assert Predictor(COLUMN, Model(trained().bundle))(inputs) == pytest.approx(expected, rel=1e-5)
    onnx.checker.check_model(onnx.load_from_string(trained().bundle.graph), full_check=True)


def test_the_command_writes_the_same_bundle_from_the_same_data(tmp_path, capsys):
    site = tmp_path / "site.toml"
    site.write_text(SITE.format(gateway="north", port=1883))
    data = write_table(tmp_path / "data.csv", plant(300, seed=0))
    assert main(["surrogate", str(site), str(data), "--units", "12"]) == 0
    assert (tmp_path / "column.bundle").read_bytes() == trained().bundle.pack()
    origin = read_bundle(tmp_path / "column.bundle").manifest.spec.origin
    assert OfflineSet.read(tmp_path / "column.bundle", origin) == trained().offline
    purity, duty = (line.split() for line in capsys.readouterr().out.splitlines()[-2:])
    assert (purity[0], duty[0]) == ("purity", "duty")
    assert 0.1 < float(purity[1]) < 0.3  # the noise alone gives 0.12


def test_gaps_markers_and_a_constant_input_do_not_spoil_a_single_output_model():
    single = replace(COLUMN, inputs=(*COLUMN.inputs, "level"), outputs=COLUMN.outputs[:1])
    rows, clean = (np.insert(plant(200, seed)[:, :4], 3, 0.0, axis=1) for seed in (0, 1))
    rows[::9, 0] = rows[::7, 4] = np.nan
    rows[5::60, 4] = rows[8::60, 1] = -9999
    predicted = Predictor(single, Model(train(single, rows, units=12).bundle))(clean[:, :4])
    assert abs(predicted - clean[:, 4:]).mean() < 0.3


def test_scores_come_from_rows_that_were_held_out():
    rows = plant(100)
    rows[80:, 3] += 4
    assert train(COLUMN, rows, units=6).scores("purity")["mae"] == pytest.approx(4, abs=0.5)


def test_too_few_rows_are_refused_with_the_count():
    rows = plant(100)
    rows[5:, 4] = np.nan
    with pytest.raises(UserError, match="5 rows have duty"):
        train(COLUMN, rows)


def test_the_example_site_trains_from_its_table_and_checks_with_its_options_on(tmp_path):
    example, site = Path(__file__).parents[3] / "edge_config/soft-sensor", tmp_path / "site.toml"
    site.write_text(re.sub(r"(?m)^#(?=\S)", "", example.with_suffix(".toml").read_text()))
    assert main(["surrogate", str(site), f"{example}.csv", "--units", "4"]) == 0
    assert main(["keygen", str(tmp_path / "plant")]) == 0
    assert load_site(site).surrogates[0].estimated
    assert gateway_main(["check", str(site)]) == 0
