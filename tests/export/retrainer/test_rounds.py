import numpy as np
import pytest

from plumewatch.core.surrogate.predictor import Predictor
from plumewatch.models.model import Model
from plumewatch_export.retrainer import rounds
from plumewatch_export.retrainer.tasks import Task
from plumewatch_export.surrogate.strategies import STRATEGIES
from tests.support.surrogates import COLUMN, plant, samples_of, trained


def decide(rows, after=None, strategy="hybrid"):
    task = Task(
        surrogate=COLUMN,
        strategy=strategy,
        offline=trained().offline,
        deployed=after.bundle if after else trained().bundle,
        memory=after.memory if after else None,
    )
    return rounds.decide(task, list(enumerate(samples_of(rows), 1)))


def retrained(rows, every=20):
    """The last promotion, with a round at intervals as the rows arrive."""
    promoted = None
    for count in range(every, len(rows) + 1, every):
        verdict = decide(rows[:count], promoted)
        promoted = verdict if verdict.bundle else promoted
    return promoted


def errors(verdict, rows):
    bundle = verdict.bundle if verdict else trained().bundle
    return abs(Predictor(COLUMN, Model(bundle))(rows[:, :3]) - rows[:, 3:]).mean(axis=0)


def new_ground(count, seed=1):
    """Flows beyond the trained range, where the purity levels off."""
    rows = plant(count, seed)
    rows[:, 3] += 6 - 0.6 * (rows[:, 0] - 50)
    rows[:, 0] += 30
    return rows


def test_new_ground_is_learned_and_the_old_is_not_forgotten():
    promoted = retrained(new_ground(120))
    assert errors(promoted, new_ground(200, seed=2))[0] < 0.25 * errors(None, new_ground(200))[0]
    assert promoted.memory.labels.array() == pytest.approx(trained().offline.y.array(), abs=1e-4)
    assert promoted.scores["offline_error"] < 1.1 * promoted.scores["offline_baseline"]


CHANGES = {
    "offset": lambda rows: 4.0,
    "gain": lambda rows: 0.6 * (rows[:, 3] - 80),
    "slope": lambda rows: (rows[:, 1] - 200) / 8,
    "curve": lambda rows: 5 * (rows[:, 2] - 5) ** 2,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_process_is_followed_though_the_old_labels_deny_it(change):
    rows, later = plant(200), plant(200, seed=2)
    rows[40:, 3] += CHANGES[change](rows[40:])
    later[:, 3] += CHANGES[change](later)
    after, before = errors(retrained(rows), later), errors(None, later)
    assert after[0] < 0.35 * before[0]
    assert after[1] < 1.25 * before[1]


def test_a_change_that_is_undone_is_followed_back():
    rows = plant(120)
    rows[:60, 3] += 4
    assert errors(retrained(rows[:60]), plant(200, seed=2))[0] > 3.5
    assert errors(retrained(rows), plant(200, seed=2))[0] < 0.4


def test_a_rare_output_is_retrained_on_its_own_references():
    rows, later = plant(200), plant(100, seed=2) + np.array([0, 0, 0, 4, 0])
    rows[:, 3] = np.where(np.arange(200) % 10, np.nan, rows[:, 3] + 4)
    assert errors(retrained(rows, every=100), later)[0] < 0.5


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_any_strategy_can_make_the_candidate(strategy):
    verdict = decide(plant(30) + np.array([0, 0, 0, 4, 0]), strategy=strategy)
    assert (verdict.result, verdict.reason) == ("promoted", "the process changed in purity")


FAULTS = {
    "stuck": lambda purity, n: np.where(n > 10, 86.0, purity),
    "stuck, with jitter": lambda purity, n: 86.0 + 0.003 * np.sin(n),
    "spiking": lambda purity, n: purity + 12 * (n % 5 == 3),
    "bursts": lambda purity, n: purity + 12 * (n % 20 > 16),
    "wrong unit": lambda purity, n: purity * 1000,
    "negative": lambda purity, n: -purity / 100,
    "overflowing": lambda purity, n: purity * 1e306,
    "erratic": lambda purity, n: np.random.default_rng(0).uniform(74, 104, len(n)),
    "noisy": lambda purity, n: purity + np.random.default_rng(0).normal(0, 1.5, len(n)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_reference_teaches_nothing(fault):
    rows = plant(100)
    rows[:, 3] = FAULTS[fault](rows[:, 3], np.arange(100))
    assert retrained(rows) is None


def test_spikes_do_not_spoil_what_sound_references_teach():
    rows, later = (plant(100, seed) + np.array([0, 0, 0, 4, 0]) for seed in (1, 2))
    rows[::6, 3] += 15
    assert errors(retrained(rows), later)[0] < 0.4


def test_a_candidate_is_judged_on_samples_that_it_was_not_trained_on():
    rows = plant(24)
    rows[:16, 3] += 4
    assert decide(rows).result == "kept"
    rows[16:, 3] += 4
    verdict = decide(rows)
    assert (verdict.scores["held_out"], verdict.memory.trained_to) == (8, (16, 16))


def test_a_candidate_that_forgets_is_refused(monkeypatch):
    monkeypatch.setattr(rounds, "_OFFLINE_WEIGHTS", (1e-4,))
    verdict = decide(new_ground(30))
    assert (verdict.result, verdict.reason) == ("kept", "it forgets the offline set")
