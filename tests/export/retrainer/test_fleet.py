import time

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from nacl.signing import SigningKey

from plumewatch.messages.models import ModelStatus, UpdateOutcome
from plumewatch.site.load import load_site
from plumewatch_export.retrainer import store as storage
from plumewatch_export.retrainer import workers
from plumewatch_export.retrainer.fleet import Fleet, Round
from plumewatch_export.retrainer.ledger import topic_of
from plumewatch_export.retrainer.store import Store, Target
from plumewatch_export.retrainer.tasks import run_round
from plumewatch_export.retrainer.territory import Territory
from tests.support.broker import wait_until
from tests.support.sleeper import sleep_for_task
from tests.support.surrogates import plant, samples_of, trained, write_site

NORTH = Target("north", "column")
KEY = SigningKey(bytes(32))


class Upstream:
    def __init__(self, folder, **territory):
        self.store = Store(folder / "retrainer")
        self.territory = Territory([load_site(write_site(folder))], **territory)
        self.fleet = Fleet(self.territory, self.store, KEY)

    def hear(self, *messages, retained=False):
        with self.store.transaction():
            for each in messages:
                if isinstance(each, bytes):
                    self.fleet.receive(topic_of(NORTH), each, retained)
                else:
                    topic = topic_of(NORTH, each.TOPIC)
                    self.fleet.receive(topic, msgspec.json.encode(each), retained)

    def retrain(self):
        """The signed message, if there is a promotion."""
        with self.store.transaction():
            if begun := self.fleet.begin(NORTH):
                self.fleet.conclude(begun, run_round((begun.task, begun.samples)))
        return next((self.fleet.ledger.signed(*each) for each in self.store.unconfirmed()), None)


def breaches(count, first=0, purity=4):
    return samples_of(plant(count, first) + np.array([0, 0, 0, purity, 0]), first)


def status(version=1, **fields):
    origin = trained().bundle.manifest.spec.origin
    usual = {"origin": origin, "highest": version, "accepts_updates": True}
    return ModelStatus(version=version, **usual | fields)


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path)


def test_a_round_falls_due_at_five_breaches_and_duplicates_count_once(upstream, tmp_path):
    upstream.hear(*breaches(4), *breaches(4))
    assert not upstream.fleet.due
    upstream.hear(*breaches(1, first=4))
    assert upstream.fleet.due == Upstream(tmp_path).fleet.due == {NORTH}


def test_a_round_that_was_two_samples_short_runs_again_when_they_come(upstream):
    upstream.hear(*breaches(11))
    assert upstream.retrain() is None
    upstream.hear(*breaches(1, first=11))
    assert not upstream.fleet.due
    upstream.hear(*breaches(1, first=12))
    assert upstream.fleet.due == {NORTH}
    assert upstream.retrain()


def test_a_promotion_is_recorded_with_its_scores_above_the_gateways_highest_version(upstream):
    upstream.hear(status(highest=7), *breaches(20))
    assert upstream.retrain()
    (decision,) = upstream.store.decisions(NORTH)
    assert (decision.result, decision.version) == ("promoted", 8)
    assert decision.scores["candidate_error"] < decision.scores["deployed_error"] / 4


def test_a_version_stays_to_be_sent_until_the_broker_gives_it_back(upstream):
    upstream.hear(*breaches(20))
    signed = upstream.retrain()
    assert upstream.store.unconfirmed()
    upstream.hear(signed)
    assert not upstream.store.unconfirmed()


def test_after_a_rollback_on_the_gateway_the_former_model_is_the_one_to_beat(upstream):
    upstream.hear(status(), *breaches(20))
    upstream.retrain()
    sent = upstream.fleet.ledger.deployed(NORTH)
    outcome = UpdateOutcome(id=sent.message, version=2, result="rolled back", reason="worse")
    upstream.hear(status(highest=2, update=outcome))
    assert (sent.version, upstream.fleet.ledger.deployed(NORTH).version) == (2, 1)
    assert upstream.store.versions(NORTH)[0].state == "rolled back"


@pytest.mark.parametrize("fields", [{"origin": "another"}, {"accepts_updates": False}])
def test_a_gateway_that_could_not_use_the_result_is_not_retrained(upstream, fields, caplog):
    upstream.hear(status(**fields), *breaches(20))
    assert upstream.retrain() is None
    assert "is not retrained" in caplog.text


def test_samples_with_estimated_or_other_inputs_and_bad_payloads_are_not_stored(upstream):
    (sample,) = breaches(1)
    upstream.hear(
        replace(sample, estimated={"flow": 50.0}),
        replace(sample, inputs={"flow": 50.0}),
        replace(sample, measured={"colour": 1.0}),
        replace(sample, measured={"purity": float("nan")}),
        status(highest=2**70),
        b"not signed",
    )
    for payload in (b"\xff", b"[]", b'{"x":' + b"[" * 100_000, bytes(300_000)):
        upstream.fleet.receive(topic_of(NORTH, sample.TOPIC), payload, False)
    assert upstream.store.targets() == []


def test_a_retrainer_that_lost_its_state_carries_on_from_the_retained_model(upstream, tmp_path):
    upstream.hear(*breaches(20))
    successor = Upstream(tmp_path / "new")
    successor.hear(status(2), upstream.retrain(), retained=True)
    successor.hear(*breaches(20, first=20, purity=8))
    assert successor.retrain()
    assert successor.store.versions(NORTH)[0][:1] == (3,)
    assert successor.store.versions(NORTH)[0].parent == 2


def test_of_two_retrainers_that_overlap_one_stands_down(tmp_path):
    pair = [Upstream(tmp_path / "all"), Upstream(tmp_path / "one", gateways=["north"])]
    for each in pair:
        each.hear(*breaches(20))
    first, second = (each.retrain() for each in pair)
    for each in pair:
        each.hear(first, second, *breaches(20, first=20, purity=8))
        each.retrain()
    assert sorted(len(each.store.decisions(NORTH)) for each in pair) == [1, 2]


def test_shares_give_each_model_one_owner(upstream):
    shares = [Territory(upstream.territory.sites, share=(k, 3)) for k in (1, 2, 3)]
    owned = [[bool(s.find(Target(f"unit-{n}", "column"))) for s in shares] for n in range(200)]
    assert (np.sum(owned, axis=1) == 1).all()
    assert np.sum(owned, axis=0).min() > 40
    assert len({each.identity for each in shares}) == 3


def test_old_samples_are_thinned_and_those_of_a_rare_output_are_kept(upstream, monkeypatch):
    monkeypatch.setattr(storage, "DENSE_SAMPLES", 16)
    (sample,) = breaches(1)
    rare, common = ({tag: 1.0} for tag in ("purity", "duty"))
    upstream.hear(
        *(replace(sample, id=str(n), measured=common if n % 500 else rare) for n in range(4096))
    )
    numbers = [number for number, _ in upstream.store.samples(NORTH)]
    assert len(numbers) < 100
    assert {*range(1, 4096, 500), *range(4081, 4097)} <= set(numbers)


def test_slow_models_never_hold_the_last_worker(monkeypatch):
    monkeypatch.setattr(workers, "SLOW_S", 0.2)
    slow, slower, quick = (Target(name, "column") for name in ("slow", "slower", "quick"))
    pool = workers.Workers(2, sleep_for_task)

    def run(*turns):
        for target, seconds in turns:
            pool.start(Round(target, None, 0, seconds, []))

    def finished():
        return [each.target for each, _ in wait_until(lambda: list(pool.finished()))]

    try:
        run((slower, 0.3))
        finished()
        run((slow, 600))
        time.sleep(0.3)
        assert pool.next_turn([slower]) is None
        assert pool.next_turn([slow, slower, quick]) == quick
        run((quick, 0))
        assert finished() == [quick]
    finally:
        pool.close()
