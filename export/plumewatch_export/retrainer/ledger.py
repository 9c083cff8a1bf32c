"""Which version each gateway runs, and the numbering and signing of new ones."""

import logging
import time

import msgspec
from msgspec.structs import replace
from nacl.signing import SigningKey

from plumewatch.messages.models import DEPLOY_TOPIC, ModelStatus
from plumewatch.models.bundle import Bundle
from plumewatch.models.signing import Cause, Deployment, deployment_id
from plumewatch_export.retrainer.store import Store, Target, Version
from plumewatch_export.retrainer.tasks import Memory

log = logging.getLogger(__name__)


def topic_of(target: Target, relative: str = DEPLOY_TOPIC) -> str:
    return f"plumewatch/{target.gateway}/{relative.format(name=target.name)}"


class Ledger:
    """Call its methods inside a transaction of the store."""

    def __init__(self, store: Store, key: SigningKey, sender: str = "") -> None:
        self._store, self._key, self._sender = store, key, sender

    def deployed(self, target: Target) -> Version | None:
        """What the gateway runs, or is about to. None if that is a model unknown here."""
        status = self._store.progress(target).status
        for version in self._store.versions(target):
            if version.state == "refused":
                continue
            if status is None:
                return version
            if version.state == "sent" and version.version > status.highest:
                return version
            if (version.version, version.origin) == (status.version, status.origin):
                return version
        return None

    def note_installed(self, target: Target, bundle: Bundle) -> None:
        """The bundle that the site file names, which a gateway runs until it is sent another."""
        packed = bundle.pack()
        for known in self._store.versions(target):
            if known.version == bundle.manifest.version and (
                known.bundle == packed or known.state != "installed"
            ):
                return
        version = self._version(target, bundle, "installed", None)
        self._store.add_version(target, version._replace(state="installed", first_sample=0))

    def note_status(self, target: Target, status: ModelStatus) -> None:
        before = self._store.progress(target)
        self._store.update(target, status=msgspec.json.encode(status))
        update = status.update
        if update is None or (before.status and before.status.update == update):
            return
        self._store.update_version(
            target, update.id, state=update.result, reason=update.reason, confirmed=True
        )
        if update.result != "accepted":
            log.warning("%s: the gateway %s a model: %s", target, update.result, update.reason)
            self._store.update(target, fruitless=before.fruitless + 2)

    def note_deployment(self, target: Target, signed: bytes) -> Deployment:
        """Our own version is thus confirmed. One signed with our key elsewhere is adopted."""
        deployment = Deployment.verify(signed, self._key.verify_key)
        bundle = Bundle.unpack(deployment.bundle)
        message = deployment_id(signed)
        if any(each.message == message for each in self._store.versions(target)):
            self._store.update_version(target, message, confirmed=True)
        elif (deployment.gateway, deployment.name) == target:
            version = self._version(target, bundle, deployment.cause, self.deployed(target))
            self._store.add_version(target, version._replace(message=message))
        return deployment

    def issue(
        self,
        target: Target,
        bundle: Bundle,
        cause: Cause,
        parent: Version | None,
        memory: Memory | None = None,
    ) -> Version:
        """Records the bundle under the next version number. The caller publishes `signed`."""
        status = self._store.progress(target).status
        taken = [each.version for each in self._store.versions(target)]
        number = max([1, *taken, status.highest if status else 0]) + 1
        bundle = replace(bundle, manifest=replace(bundle.manifest, version=number))
        version = self._version(target, bundle, cause, parent)._replace(
            confirmed=False, memory=msgspec.msgpack.encode(memory) if memory else None
        )
        version = version._replace(message=deployment_id(self.signed(target, version)))
        self._store.add_version(target, version)
        return version

    def signed(self, target: Target, version: Version) -> bytes:
        """Ed25519 is deterministic, so a version that is sent twice is the same message."""
        cause = msgspec.convert(version.cause, Cause)
        return Deployment(
            gateway=target.gateway,
            name=target.name,
            cause=cause,
            sender=self._sender if cause == "retraining" else "",
            bundle=version.bundle,
        ).sign(self._key)

    def _version(
        self, target: Target, bundle: Bundle, cause: str, parent: Version | None
    ) -> Version:
        return Version(
            version=bundle.manifest.version,
            time=time.time(),
            cause=cause,
            parent=parent.version if parent else None,
            origin=getattr(bundle.manifest.spec, "origin", None),
            first_sample=self._store.progress(target).received,
            state="sent",
            reason="",
            message="",
            confirmed=True,
            bundle=bundle.pack(),
            memory=None,
        )
