"""Which models one retrainer serves."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from plumewatch.messages.base import message_id
from plumewatch.messages.models import DEPLOY_TOPIC, ModelStatus
from plumewatch.messages.surrogate import Sample
from plumewatch.site.schema import Site
from plumewatch.site.surrogates import Surrogate
from plumewatch_export.retrainer.ledger import topic_of
from plumewatch_export.retrainer.store import Target


@dataclass(frozen=True)
class Territory:
    sites: Sequence[Site]  # the first gives the broker and the state folder
    gateways: Sequence[str] = ()  # all of them, if empty
    share: tuple[int, int] = (1, 1)  # the first of so many parts, counting from 1

    @cached_property
    def identity(self) -> str:
        """The same after a restart, so that the broker's session carries on."""
        return message_id(self.sites[0].gateway.id, sorted(self.gateways), self.share)

    @property
    def subscriptions(self) -> list[str]:
        names = {each.name for site in self.sites for each in site.surrogates}
        return [
            topic_of(Target(gateway, name), topic)
            for gateway in self.gateways or ["+"]
            for name in sorted(names)
            for topic in (ModelStatus.TOPIC, DEPLOY_TOPIC, Sample.TOPIC)
        ]

    def find(self, target: Target) -> tuple[Site, Surrogate] | None:
        """From the gateway's own site file, or else the first with a surrogate of that name."""
        part, parts = self.share
        if self.gateways and target.gateway not in self.gateways:
            return None
        if zlib.crc32(target.gateway.encode()) % parts != part - 1:
            return None
        return self._declared.get(target) or self._declared.get(Target("+", target.name))

    @cached_property
    def _declared(self) -> dict[Target, tuple[Site, Surrogate]]:
        return {
            Target(gateway, each.name): (site, each)
            for site in reversed(self.sites)
            for each in site.surrogates
            for gateway in (site.gateway.id, "+")
            if not each.estimated  # its samples hold its own guesses
        }
