"""One conformance suite for every strategy, and what sets each apart."""

import numpy as np
import pytest

from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.network import mean_error
from plumewatch_export.surrogate.offline import standardised
from plumewatch_export.surrogate.strategies import STRATEGIES, Syllabus, modified_mase
from tests.support.surrogates import plant, trained

every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def new_ground(count=40):
    network, spec = from_bundle(trained().bundle)
    rows = plant(count) + np.array([25, 0, 0, 0, 0])
    return network, standardised(rows[:, :3], spec.inputs), standardised(rows[:, 3:], spec.outputs)


def history(name, network, x, y, breach=True, rate=0.01):
    """The network after each row."""
    offline = trained().offline
    syllabus = Syllabus(offline.x.array(), offline.y.array(), offline.penalty, None, rate, 5)
    strategy, networks = STRATEGIES[name](network, syllabus), []
    for row, label in zip(x, y, strict=True):
        strategy.learn(row[None], label[None], np.array([breach]))
        networks.append(strategy.network)
    return networks


@every_strategy
def test_it_adapts_to_rows_that_it_has_not_seen(name):
    network, x, y = new_ground(80)
    learned = history(name, network, x[:60], y[:60])[-1]
    assert mean_error(learned(x[60:]), y[60:]) < 0.6 * mean_error(network(x[60:]), y[60:])


@every_strategy
def test_it_is_repeatable_and_alters_no_network_that_it_was_given_or_gave(name):
    network, x, y = new_ground(10)
    before = network(x)
    shorter, longer = history(name, network, x[:5], y[:5]), history(name, network, x, y)
    assert (shorter[4](x) == longer[4](x)).all()
    assert (network(x) == before).all()


@every_strategy
def test_it_learns_from_partial_references(name):
    network, x, y = new_ground()
    y[:, 1] = np.nan
    learned = history(name, network, x, y)[-1]
    assert np.isfinite(learned(x)).all()
    assert mean_error(learned(x), y) < mean_error(network(x), y)


def test_mini_batch_moves_on_every_fifth_row():
    network, x, y = new_ground(11)
    networks = history("mini-batch", network, x, y)
    moved = [n for n, each in enumerate(networks) if each is not [network, *networks][n]]
    assert moved == [4, 9]


def test_hybrid_is_incremental_until_the_fifth_breach():
    network, x, y = new_ground(6)
    incremental = [each(x).tolist() for each in history("incremental", network, x, y)]
    for breach, same in ((False, [True] * 6), (True, [True] * 4 + [False] * 2)):
        hybrid = [each(x).tolist() for each in history("hybrid", network, x, y, breach)]
        assert [a == b for a, b in zip(hybrid, incremental, strict=True)] == same


@pytest.mark.parametrize("name", ["replay", "cumulative", "hybrid"])
def test_those_that_see_the_offline_set_forget_less_than_incremental(name):
    network, x, y = new_ground()
    offline = trained().offline

    def forgotten(strategy):
        return mean_error(
            history(strategy, network, x, y)[-1](offline.x.array()), offline.y.array()
        )

    assert forgotten(name) < forgotten("incremental")


def test_modified_mase_is_the_former_error_over_the_present_one():
    assert modified_mase(np.array([4.0, 0.0]), np.array([2.0, 2.0]), np.array([1.0, 2.0])) == 5
