"""The retrainer without its sockets and workers: messages in, rounds due, verdicts recorded."""

import logging
import time
from functools import lru_cache
from typing import NamedTuple

import msgspec
from nacl.signing import SigningKey

from plumewatch.core.surrogate.predictor import Predictor
from plumewatch.errors import UserError
from plumewatch.messages.models import ModelStatus
from plumewatch.messages.surrogate import Sample
from plumewatch.models.bundle import Bundle
from plumewatch.models.files import read_bundle
from plumewatch.models.model import Model
from plumewatch.site.surrogates import Surrogate
from plumewatch_export.retrainer.ledger import Ledger
from plumewatch_export.retrainer.store import Store, Target, Version
from plumewatch_export.retrainer.tasks import Task, Verdict, breaches_carried, breaches_needed
from plumewatch_export.retrainer.territory import Territory
from plumewatch_export.surrogate.offline import OfflineSet

log = logging.getLogger(__name__)

MOST_MODELS = 20_000
MAX_JSON_BYTES = 256_000
STAND_DOWN_S = 3600.0


class Round(NamedTuple):
    target: Target
    parent: Version
    breaches: int  # those that called it
    task: Task
    samples: list[tuple[int, bytes]]


class Fleet:
    """Call its methods inside a transaction of the store."""

    def __init__(self, territory: Territory, store: Store, key: SigningKey) -> None:
        self._territory, self._store = territory, store
        self.ledger = Ledger(store, key, territory.identity)
        self._known = set(store.targets())
        self._standing_down: dict[Target, float] = {}
        self.due = {each for each in self._known if territory.find(each) and self._is_due(each)}

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        _, gateway, _, name, kind = topic.split("/")
        target = Target(gateway, name)
        if not payload or not (found := self._territory.find(target)):
            return
        try:
            if target not in self._known and len(self._known) >= MOST_MODELS:
                raise UserError(f"one retrainer serves at most {MOST_MODELS:,} models")
            if kind == "deploy":
                self._deployment(target, payload, retained)
            elif len(payload) > MAX_JSON_BYTES:
                raise UserError(f"it has over {MAX_JSON_BYTES:,} bytes")
            elif kind == "status":
                self._status(target, msgspec.json.decode(payload, type=ModelStatus))
            else:
                self._sample(target, found[1], msgspec.json.decode(payload, type=Sample))
        except (UserError, ValueError, OverflowError, RecursionError) as error:
            log.warning("Ignored a message on %s: %s", topic, error)
        else:
            self._known.add(target)

    def begin(self, target: Target) -> Round | None:
        """None if the model cannot be retrained now. Its breaches then start a new count."""
        self.due.discard(target)
        try:
            return self._round(target)
        except UserError as error:
            log.warning("%s is not retrained: %s", target, error)
            self._store.update(target, breaches=0)
            return None

    def conclude(self, finished: Round, verdict: Verdict) -> None:
        target, number = finished.target, None
        progress, deployed = self._store.progress(target), self.ledger.deployed(target)
        if verdict.bundle and (deployed and deployed.bundle) != finished.parent.bundle:
            reason = "another model was deployed meanwhile"
            verdict = Verdict(result="kept", reason=reason, scores=verdict.scores)
        if verdict.bundle:
            number = self.ledger.issue(
                target, verdict.bundle, "retraining", finished.parent, verdict.memory
            ).version
            log.info("%s: promoted version %d (%s)", target, number, verdict.reason)
        if verdict.result != "waiting":
            self._store.add_decision(target, verdict, number)
            self._store.update(target, fruitless=0 if number else progress.fruitless + 1)
        since = max(progress.breaches - finished.breaches, 0)
        self._store.update(target, breaches=since + breaches_carried(verdict, progress.fruitless))
        self.due.discard(target)
        if self._is_due(target):
            self.due.add(target)

    def _is_due(self, target: Target) -> bool:
        progress = self._store.progress(target)
        return progress.breaches >= breaches_needed(progress.fruitless)

    def _sample(self, target: Target, surrogate: Surrogate, sample: Sample) -> None:
        if sample.estimated:
            raise UserError("its inputs are estimates, and a model must not learn its own guesses")
        if absent := [tag for tag in surrogate.inputs if tag not in sample.inputs]:
            raise UserError(f"it lacks the inputs {', '.join(absent)}")
        if not sample.measured or not set(sample.measured) <= set(surrogate.output_tags):
            raise UserError(f"its references are not among {', '.join(surrogate.output_tags)}")
        self._store.add_sample(target, sample)
        if sample.breach and self._is_due(target):
            self.due.add(target)

    def _status(self, target: Target, status: ModelStatus) -> None:
        """Samples of a former origin may show a process that the new training has left behind."""
        if not 0 <= status.highest < 2**53:
            raise UserError("its version is out of range")
        if self._store.progress(target).origin not in (None, status.origin):
            self._store.forget_samples(target)
            self._store.update(target, breaches=0, fruitless=0)
        self._store.update(target, origin=status.origin)
        self.ledger.note_status(target, status)

    def _deployment(self, target: Target, signed: bytes, retained: bool) -> None:
        """If two retrainers serve one model, the one whose identity sorts later stands down."""
        sender = self.ledger.note_deployment(target, signed).sender
        if sender and sender < self._territory.identity and not retained:
            self._standing_down[target] = time.monotonic() + STAND_DOWN_S

    def _round(self, target: Target) -> Round:
        found = self._territory.find(target)
        assert found, "only its own models fall due"
        site, surrogate = found
        progress = self._store.progress(target)
        if time.monotonic() < self._standing_down.get(target, 0):
            raise UserError("another retrainer serves it; part them with --gateway or --share")
        if progress.status and not progress.status.accepts_updates:
            raise UserError("its gateway has no `[retraining] public_key`")
        bundle, offline = installed(surrogate)
        self.ledger.note_installed(target, bundle)
        parent = self.ledger.deployed(target)
        if self._store.offline_set(offline.origin) is None:
            self._store.add_offline_set(offline)
        kept = self._store.offline_set(parent.origin) if parent else None
        if parent is None or kept is None:
            raise UserError(
                f"its gateway runs another model than {surrogate.model}; give the retrainer that "
                "model and its offline set, or send this one with `plumewatch-export push`"
            )
        deployed, memory = parent.contents()
        task = Task(
            surrogate=surrogate,
            strategy=site.retraining.strategy,
            offline=kept,
            deployed=deployed,
            memory=memory,
            first_sample=parent.first_sample,
        )
        return Round(target, parent, progress.breaches, task, self._store.samples(target))


def installed(surrogate: Surrogate) -> tuple[Bundle, OfflineSet]:
    """What `plumewatch-export surrogate` wrote; read again whenever it changes."""
    try:
        return _installed(surrogate, surrogate.model.stat().st_mtime_ns)
    except OSError as error:
        raise UserError(
            f"cannot read {surrogate.model}: {error.strerror}. "
            "Make it with `plumewatch-export surrogate SITE DATA.csv`."
        ) from error


@lru_cache(maxsize=64)
def _installed(surrogate: Surrogate, _modified: int) -> tuple[Bundle, OfflineSet]:
    bundle = read_bundle(surrogate.model)
    Predictor(surrogate, Model(bundle))  # raises if it does not fit
    return bundle, OfflineSet.read(surrogate.model, getattr(bundle.manifest.spec, "origin", ""))
