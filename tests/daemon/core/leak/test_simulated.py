import numpy as np
import pytest

from plumewatch_export.leak.evaluation import alarms, scores
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from tests.support.leaks import MODULE, PAD, built_in, quiet_days


@pytest.mark.parametrize(("layout", "days"), [(PAD, 30), (MODULE, 3)], ids=["ppm", "%LEL"])
def test_drift_spikes_and_calms_raise_no_leak(layout, days):
    assert alarms(built_in(), quiet_days(0, layout, days)) == []


@pytest.mark.parametrize("source", range(4))
def test_each_source_of_the_example_module_is_named(source):
    wind = wind_from(np.arange(600) * 1.5, 2, 600)
    scenario = simulate(source, MODULE, 600, releases=[Release(source, 60, 360, 60.0)], wind=wind)
    assert scores(built_in(), [scenario]).located == 1
    assert not alarms(built_in(), scenario)[-1].active
