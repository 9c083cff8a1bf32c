"""The gateway's side of a roll-out: check a signed bundle, swap it in, and watch how it does."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from plumewatch.core.surrogate.probation import Probation
from plumewatch.errors import UserError
from plumewatch.messages.base import Publication
from plumewatch.messages.models import DEPLOY_TOPIC, ModelStatus, UpdateOutcome
from plumewatch.messages.surrogate import Gap, Sample
from plumewatch.models.bundle import Bundle, BundleError
from plumewatch.models.model import Model
from plumewatch.models.signing import Deployment, deployment_id, read_public_key
from plumewatch.models.surrogate_spec import SurrogateSpec
from plumewatch.service.deployments import BUILT_IN, Deployments, Record, file_digest, legacy_digest
from plumewatch.site.schema import Site

log = logging.getLogger(__name__)

Swap = Callable[[str, Model], None]  # raises UserError, and changes nothing, on a misfit


@dataclass
class _Slot:
    installed: Model
    running: Model
    record: Record
    outcome: UpdateOutcome | None = None
    saved: bool = True

    @property
    def highest(self) -> int:
        return max(self.record.highest, self.running.manifest.version)

    def load(self, packed: bytes) -> Model:
        return Model(Bundle.unpack(packed)) if packed else self.installed


class Updates:
    """Topics are relative to plumewatch/<gateway>/.

    Build the core on the `installed` models. Making this object swaps in those deployed before.
    """

    topics = (DEPLOY_TOPIC.format(name="+"),)

    def __init__(self, site: Site, installed: Mapping[str, Model], swap: Swap) -> None:
        key = site.retraining.public_key
        self._key = read_public_key(key) if key else None
        self._gateway, self._swap = site.gateway.id, swap
        self._surrogates = {each.name: each for each in site.surrogates}
        self._disk = Deployments(site.gateway.state_dir)
        self._slots: dict[str, _Slot] = {}
        self._probations: dict[str, Probation] = {}
        paths = {area.name: area.model for area in site.areas}
        paths.update((each.name, each.model) for each in site.surrogates)
        for name, model in installed.items():
            self._resume(name, model, paths[name])

    def receive(self, topic: str, payload: bytes) -> list[Publication]:
        name = topic.split("/")[1]
        slot, identity = self._slots.get(name), deployment_id(payload)
        if slot is None or not payload:  # an empty message only clears the retained one
            return []
        if slot.record.update and slot.record.update.id == identity:
            return []  # the broker repeats the retained message on each connection
        version = None
        try:
            deployment = self._verified(name, payload)
            bundle = Bundle.unpack(deployment.bundle)
            version = bundle.manifest.version
            model = _successor(slot, deployment, bundle)
            self._swap(name, model)
        except UserError as error:
            log.warning("Refused a model for %s: %s", name, error)
            reason = str(error)[:1000]
            refusal = UpdateOutcome(id=identity, version=version, result="refused", reason=reason)
            repeated, slot.outcome = slot.outcome == refusal, refusal
            return [] if repeated else [self._status(name)]
        log.info("%s now runs model version %d (%s)", name, version, deployment.cause)
        record = replace(
            slot.record,
            highest=version,
            running=deployment.bundle,
            fallback=self._fallback(name, deployment),
            update=UpdateOutcome(id=identity, version=version, result="accepted"),
        )
        return [self._settle(name, model, record)]

    def observe(self, publications: Iterable[Publication]) -> list[Publication]:
        """Takes what the core has published, and rolls back a model that does worse in service."""
        if not self._probations:
            return []
        statuses = []
        for _, message, name in publications:
            if isinstance(message, Sample | Gap):
                slot, probation = self._slots[name], self._probations.get(name)
                if probation is None or message.model != slot.running.manifest.version:
                    continue
                if reason := probation.failure(message):
                    statuses.append(self._roll_back(name, reason))
                elif probation.passed:
                    record = replace(slot.record, fallback=None)
                    statuses.append(self._settle(name, slot.running, record))
        return statuses

    def report(self) -> list[Publication]:
        """For start-up. An area that can only run its installed model has nothing to say."""
        return [self._status(name) for name in self._slots if self._key or name in self._surrogates]

    def _resume(self, name: str, installed: Model, path: Path | None) -> None:
        record = self._disk.read(name)
        try:
            digest = file_digest(path) if path else BUILT_IN
        except OSError:  # it was loaded a moment ago, and nothing shows that it has changed
            digest = record.installed
        self._slots[name] = slot = _Slot(installed, installed, record, record.update)
        try:
            if record.running and record.installed not in (
                digest,
                legacy_digest(installed.manifest),
            ):
                raise UserError("another model has been installed since")
            if record.running:
                model = slot.load(record.running)
                self._swap(name, model)
                slot.running = model
                self._begin_probation(name)
        except UserError as error:
            log.warning("%s runs its installed model, not the one deployed: %s", name, error)
            slot.record, slot.outcome = replace(record, running=b"", fallback=None), None
        slot.record = replace(slot.record, installed=digest)

    def _verified(self, name: str, payload: bytes) -> Deployment:
        if self._key is None:
            raise BundleError("the site file has no `[retraining] public_key`")
        deployment = Deployment.verify(payload, self._key)
        if (deployment.gateway, deployment.name) != (self._gateway, name):
            raise BundleError(f"it is signed for {deployment.name} on {deployment.gateway}")
        return deployment

    def _fallback(self, name: str, deployment: Deployment) -> bytes | None:
        """A leak model has no references to be judged by, and an operator's rollback stands."""
        if name not in self._surrogates or deployment.cause == "rollback":
            return None
        record, probation = self._slots[name].record, self._probations.get(name)
        return record.fallback if probation and not probation.ahead else record.running

    def _roll_back(self, name: str, reason: str) -> Publication:
        slot = self._slots[name]
        record, model = replace(slot.record, fallback=None), slot.running
        try:
            former = slot.load(slot.record.fallback or b"")
            self._swap(name, former)
        except UserError as error:
            log.warning("Cannot roll %s back, though %s: %s", name, reason, error)
        else:
            log.warning("Rolled %s back from version %d: %s", name, model.manifest.version, reason)
            update = record.update and replace(record.update, result="rolled back", reason=reason)
            record = replace(record, running=slot.record.fallback or b"", update=update)
            model = former
        return self._settle(name, model, record)

    def _settle(self, name: str, running: Model, record: Record) -> Publication:
        slot = self._slots[name]
        slot.running, slot.record, slot.outcome = running, record, record.update
        slot.saved = self._disk.write(name, record)
        self._begin_probation(name)
        return self._status(name)

    def _begin_probation(self, name: str) -> None:
        slot = self._slots[name]
        self._probations.pop(name, None)
        if slot.record.fallback is not None:
            with suppress(UserError):  # the site file may have changed under the former model
                former = slot.load(slot.record.fallback)
                self._probations[name] = Probation(self._surrogates[name], former)

    def _status(self, name: str) -> Publication:
        slot = self._slots[name]
        status = ModelStatus(
            version=slot.running.manifest.version,
            origin=_origin(slot.running),
            highest=slot.highest,
            accepts_updates=self._key is not None,
            on_probation=name in self._probations,
            saved=slot.saved,
            update=slot.outcome,
        )
        return Publication(ModelStatus.TOPIC.format(name=name), status, name)


def _successor(slot: _Slot, deployment: Deployment, bundle: Bundle) -> Model:
    if bundle.manifest.version <= slot.highest:
        raise BundleError(f"its version, {bundle.manifest.version}, is not above {slot.highest}")
    model = Model(bundle)
    if deployment.cause == "retraining" and _origin(model) != _origin(slot.running):
        raise BundleError("it was retrained from another model than the one that runs here")
    return model


def _origin(model: Model) -> str | None:
    spec = model.manifest.spec
    return spec.origin if isinstance(spec, SurrogateSpec) else None
