from math import nan

import numpy as np
import pytest
from msgspec.structs import replace

from plumewatch.core.frames import SurrogateFrame
from plumewatch.errors import UserError
from plumewatch.messages.surrogate import AccuracyAlarm, Gap, Prediction, Sample
from plumewatch.site.surrogates import Output
from tests.support.surrogates import (
    COLUMN,
    PERIOD,
    START,
    column_of,
    monitor,
    of_type,
    plant,
    play,
    trained,
)


def unlabelled(count):
    rows = plant(count)
    rows[:, 3:] = nan
    return rows


def test_each_frame_gets_a_prediction_and_each_with_a_reference_one_sample():
    rows = plant(40)
    rows[1::2, 3:] = nan
    published = play(monitor(), rows)
    samples = of_type(Sample, published)
    assert abs(column_of(published, "raw") - plant(40)[:, 3]).mean() < 0.4
    assert [list(each.measured.values()) for each in samples] == rows[::2, 3:].tolist()
    assert [list(each.inputs.values()) for each in samples] == rows[::2, :3].tolist()
    assert {topic for topic, _, _ in published} == {
        "surrogate/column/prediction",
        "surrogate/column/sample",
    }


def test_a_prediction_never_uses_its_own_frames_reference():
    rows, altered = plant(30), plant(30)
    altered[-1, 3] += 0.5
    assert column_of(play(monitor(), rows)).tolist() == column_of(play(monitor(), altered)).tolist()


def test_a_late_reference_is_matched_to_the_inputs_at_its_own_time():
    watcher, rows = monitor(), unlabelled(600)
    predictions = of_type(Prediction, play(watcher, rows))
    watcher.reference("purity", 81.0, START + 7 * PERIOD + 59)
    watcher.reference("duty", 300.0, START + 7 * PERIOD + 2)
    (sample,) = of_type(Sample, watcher.flush())
    assert list(sample.inputs.values()) == rows[7, :3].tolist()
    assert (sample.time, sample.raw) == (predictions[7].time, predictions[7].raw)
    assert sample.measured == {"purity": 81.0, "duty": 300.0}


def test_results_do_not_depend_on_when_flush_is_called():
    def run(flushing):
        watcher, published = monitor(), []
        for n, row in enumerate(unlabelled(30)):
            published += play(watcher, [row], n)
            watcher.reference("purity", 80.0 + n % 3, START + (n - 4) * PERIOD)
            published += watcher.flush() if flushing else []
        return published + watcher.flush()

    assert run(True) == run(False)


def test_a_duplicate_counts_once_and_readings_of_one_frame_are_averaged():
    watcher = monitor()
    for value, second in [(80.0, 1), (80.0, 1), (83.0, 30)]:
        watcher.reference("purity", value, START + second)
    (sample,) = of_type(Sample, play(watcher, unlabelled(1)))
    watcher.reference("purity", 83.0, START + 30)
    assert sample.measured == {"purity": 81.5}
    assert watcher.flush() == []


def test_a_reference_with_no_inputs_at_its_time_is_counted_and_never_carried_forward():
    watcher = monitor()
    watcher.reference("purity", 80.0, START - 3600)
    watcher.reference("purity", 80.0, START + 365 * 86_400)
    assert of_type(Sample, play(watcher, unlabelled(20))) == []
    assert watcher.unmatched == 1


def test_after_the_clocks_step_back_a_reference_meets_the_new_inputs():
    watcher, rows = monitor(), plant(20)
    play(watcher, unlabelled(30)[::-1])
    play(watcher, unlabelled(1))
    samples = of_type(Sample, play(watcher, rows, 1))
    assert [list(each.inputs.values()) for each in samples] == rows[:, :3].tolist()


@pytest.mark.parametrize("bad", [nan, 1e300])
def test_a_missing_input_gives_no_prediction(bad):
    (published,) = monitor().frame(SurrogateFrame(START, [50.0, bad, 5.0]))
    assert isinstance(published.message, Gap)
    assert published.message.missing == ("heat",)


def test_inputs_beyond_the_training_ranges_are_marked():
    published = play(monitor(), [[50, 200, 5, nan, nan], [75, 200, 5, nan, nan]])
    assert [each.outside for each in of_type(Prediction, published)] == [(), ("flow",)]


@pytest.mark.parametrize(
    ("tolerance", "breaches"),
    [
        ({"tolerance": 1.0}, [False, True, True]),
        ({"tolerance_percent": 3.0}, [False, False, True]),
        ({"tolerance": 4.0, "tolerance_percent": 3.0}, [False, False, False]),
    ],
)
def test_tolerances_are_absolute_or_relative(tolerance, breaches):
    watcher = monitor(outputs=(Output(tag="purity", **tolerance), COLUMN.outputs[1]))
    published = play(watcher, [[50, 200, 5, 80 + error, nan] for error in (0.3, 1.8, 3.3)])
    assert [each.breach for each in of_type(Sample, published)] == breaches


def test_sustained_breaches_raise_the_alarm_and_recovery_clears_it():
    rows = plant(60, noise=0)
    rows[5:9, 3] += 3  # four are not enough
    rows[20:40, 3] += 3
    alarms = of_type(AccuracyAlarm, play(monitor(), rows))
    timeline = [((each.time.timestamp() - START) / PERIOD, each.active) for each in alarms]
    assert timeline == [(24, True), (44, False)]
    assert alarms[0].outputs == ("purity",)


def test_good_references_of_one_output_do_not_hide_the_breaches_of_a_rarer_one():
    rows = plant(60, noise=0)
    rows[:, 3] = np.where(np.arange(60) % 10, nan, rows[:, 3] + 3)
    assert [each.active for each in of_type(AccuracyAlarm, play(monitor(), rows))] == [True]


def accuracy_timeline(published):
    return [
        ((each.time.timestamp() - START) / PERIOD, each.active, each.outputs)
        for each in of_type(AccuracyAlarm, published)
    ]


def with_purity_renamed():
    """A monitor whose site file, and model, no longer list purity."""
    bundle = trained().bundle
    purity, duty = bundle.manifest.spec.outputs
    spec = replace(bundle.manifest.spec, outputs=(replace(purity, tag="grade"), duty))
    outputs = (Output(tag="grade", tolerance=1.0), COLUMN.outputs[1])
    return monitor(replace(bundle, manifest=replace(bundle.manifest, spec=spec)), outputs=outputs)


@pytest.mark.parametrize(("duty_error", "failing"), [(0, ()), (30, ("duty",))])
def test_an_output_that_is_no_longer_listed_leaves_the_alarm(duty_error, failing):
    before, reloaded, restarted = monitor(), with_purity_renamed(), with_purity_renamed()
    play(before, plant(10, noise=0) + np.array([0, 0, 0, 3, duty_error]))
    reloaded.restore(before.snapshot())
    restarted.restore(reloaded.snapshot())  # before the change was published
    assert accuracy_timeline(reloaded.flush()) == [(9, bool(failing), failing)]
    assert reloaded.flush() == []
    published = restarted.frame(SurrogateFrame(START + 10 * PERIOD, [nan] * 3))
    assert accuracy_timeline(published) == [(10, bool(failing), failing)]


@pytest.mark.parametrize(
    ("outputs", "timeline"),
    [
        (["purity"], [(4, False, ())]),
        ([], [(4, False, ())]),
        (["gone"], [(0, False, ())]),
        (["gone", "duty"], [(0, True, ("duty",)), (4, False, ())]),
    ],
)
def test_good_references_clear_an_alarm_whose_state_was_lost(outputs, timeline):
    watcher = monitor()
    watcher.assume_failing(outputs)
    assert accuracy_timeline(watcher.flush() + play(watcher, plant(10, noise=0))) == timeline


def test_earlier_breaches_do_not_count_toward_clearing_an_assumed_alarm():
    watcher = monitor()
    play(watcher, plant(4, noise=0) + np.array([0, 0, 0, 3, 0]))
    watcher.assume_failing(["purity"])
    assert accuracy_timeline(play(watcher, plant(10, noise=0), 4)) == [(8, False, ())]


def test_a_restart_keeps_the_alarm_and_the_inputs_that_late_references_need():
    rows, before, after = plant(400), monitor(), monitor()
    rows[:, 3] += 3
    rows[:, 4] = nan
    play(before, rows)
    after.restore(before.snapshot(whole=True))
    after.reference("duty", 300.0, START)
    published = play(after, rows[:10], 400)
    assert list(of_type(Sample, published)[0].inputs.values()) == rows[0, :3].tolist()
    assert of_type(AccuracyAlarm, published) == []
    assert len(before.snapshot()) < 8000


def test_a_snapshot_of_another_site_or_a_damaged_one_is_passed_over():
    other = monitor(inputs=COLUMN.inputs[::-1])
    play(other, plant(20)[:, [2, 1, 0, 3, 4]] + [0, 0, 0, 3, 0])
    for snapshot in (other.snapshot(), other.snapshot()[:-9], b""):
        watcher = monitor()
        watcher.restore(snapshot)
        published = play(watcher, unlabelled(1))
        assert column_of(published) == column_of(published, "raw")


def test_the_site_file_may_list_the_tags_in_another_order():
    backward = replace(COLUMN, inputs=COLUMN.inputs[::-1], outputs=COLUMN.outputs[::-1])
    watcher = monitor(inputs=backward.inputs, outputs=backward.outputs)
    published = play(watcher, plant(30)[:, [2, 1, 0, 4, 3]], 0, backward)
    assert column_of(published) == pytest.approx(column_of(play(monitor(), plant(30))))


def test_a_model_with_other_tags_is_refused_by_name():
    with pytest.raises(UserError, match=r"flow, heat, level.*flow, heat, pressure"):
        monitor(inputs=("flow", "heat", "level"))
