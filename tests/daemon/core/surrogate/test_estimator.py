import numpy as np
import pytest
from msgspec.structs import replace

from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.messages.surrogate import Estimate, Sample
from plumewatch.models.model import Model
from plumewatch.site.surrogates import Bounded
from tests.support.surrogates import (
    COLUMN,
    estimate_fouling,
    exchangers,
    of_type,
    play,
    trained,
    trained_exchangers,
)


def misses(rows):
    estimates, truth = estimate_fouling(trained_exchangers().bundle, rows=rows)
    return abs(estimates - truth[: len(estimates)]).max(axis=1)


def fouling(points=200):
    return exchangers.online_rows(fouling=0.95, points=points)


def test_hidden_fouling_factors_are_followed_to_within_a_tenth_of_their_range():
    assert misses(fouling(730)).max() < 0.1


def test_two_outputs_of_four_are_enough():
    rows = fouling()
    rows[:, [6, 9]] = np.nan
    assert misses(rows)[10:].max() < 0.1


def test_one_wild_reference_is_passed_over_and_a_cleaning_is_followed():
    rows = np.vstack([fouling(), fouling()[:30]])
    rows[100, 7] += 10
    assert np.delete(misses(rows), [0, 200]).max() < 0.1


def test_estimates_keep_within_bounds_and_stay_out_of_the_samples_inputs():
    hidden = replace(COLUMN, estimated=(Bounded(tag="flow", min=45, max=55),))
    before, after = (SurrogateMonitor(hidden, Model(trained().bundle)) for _ in range(2))
    published = play(before, [[200, 5, 85.0 + n / 100, np.nan] for n in range(10)], 0, hidden)
    estimate = of_type(Estimate, published)[-1].inputs["flow"]
    assert (estimate.value, estimate.at_bound) == (55, True)
    after.restore(before.snapshot())
    (sample,) = of_type(Sample, play(after, [[200, 5, 85.0, np.nan]], 10, hidden))
    assert (sample.inputs, sample.estimated) == ({"heat": 200, "pressure": 5}, {"flow": 55})


def test_an_estimated_tag_must_be_an_input():
    with pytest.raises(ValueError, match="Did you mean 'flow'"):
        type(COLUMN)(
            name="a",
            model=None,
            period_s=1,
            inputs=COLUMN.inputs,
            outputs=COLUMN.outputs,
            estimated=(Bounded(tag="flw"),),
        )
