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
    assert scores(built_in(), [circled(source, 600, faults=True)]).located == 1


@pytest.mark.parametrize("source", range(4))
def test_its_alarm_clears_once_working_detectors_have_had_the_wind(source):
    found = alarms(built_in(), circled(source, 1080, faults=False))
    assert [alarm.active for alarm in found] == [True] * (len(found) - 1) + [False]
    assert found[-1].time.timestamp() > 360 * MODULE.period_s


def circled(source, frames, faults):
    """A leak of 25 minutes, under a wind that goes round every 20."""
    wind, leak = wind_from(np.arange(frames) * 1.5, 2, frames), Release(source, 60, 360, 60.0)
    return simulate(source, MODULE, frames, releases=[leak], wind=wind, faults=faults)
