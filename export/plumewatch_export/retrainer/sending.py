"""Sends one model to one gateway by hand, and waits for its answer."""

import argparse
import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from paho.mqtt.client import MQTTMessage

from plumewatch.errors import UserError, did_you_mean
from plumewatch.messages.models import ModelStatus
from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.models.signing import read_private_key
from plumewatch.mqtt.link import Link
from plumewatch.site.schema import Site
from plumewatch.site.section import Name
from plumewatch_export.parallel import Result
from plumewatch_export.retrainer.ledger import Ledger, topic_of
from plumewatch_export.retrainer.store import Store, Target, Version, folder_of

_RETAINED_WAIT_S, ECHO_WAIT_S = 0.5, 30.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--key", type=Path, required=True, metavar="NAME.key")
    parser.add_argument("--name", help="the area or surrogate, if the site has several")
    parser.add_argument("--gateway", metavar="ID", help="another gateway than the site file's")
    parser.add_argument(
        "--wait", type=float, default=15, metavar="SECONDS", help="for the gateway's answer (15)"
    )


def gateway_id(text: str) -> str:
    try:
        return str(msgspec.convert(text, Name))
    except msgspec.ValidationError:
        raise UserError(f"--gateway: {text!r} cannot be a gateway's id") from None


def target_of(site: Site, args: argparse.Namespace, names: list[str]) -> Target:
    """`names` are the areas or surrogates that the command could mean."""
    if args.name is None and len(names) != 1:
        raise UserError(f"choose with --name; the site file has {', '.join(names) or 'none'}")
    if args.name is not None and args.name not in names:
        raise UserError(f"--name: {args.name!r} does not fit.{did_you_mean(args.name, names)}")
    return Target(gateway_id(args.gateway or site.gateway.id), args.name or names[0])


def send(
    site: Site, target: Target, args: argparse.Namespace, issue: Callable[[Store, Ledger], Version]
) -> None:
    """`issue` records the version, once the gateway's status is in the ledger."""
    key = read_private_key(args.key)
    status_topic = topic_of(target, ModelStatus.TOPIC)
    client_id = f"plumewatch-push-{secrets.token_hex(4)}"
    link = Link(site.broker, client_id, [status_topic, topic_of(target)], persistent=False)
    with closing(Store(folder_of(site))) as store, closing(link):
        ledger = Ledger(store, key)

        def note(messages: list[MQTTMessage]) -> None:
            with store.transaction():
                for message in messages:
                    with suppress(UserError, ValueError):  # another signer's, or not a status
                        if message.topic == status_topic:
                            status = msgspec.json.decode(message.payload, type=ModelStatus)
                            ledger.note_status(target, status)
                        else:
                            ledger.note_deployment(target, bytes(message.payload))
            link.acknowledge(messages)

        def wait(seconds: float, outcome: Callable[[], Result]) -> Result:
            deadline = time.monotonic() + seconds
            while not (result := outcome()) and time.monotonic() < deadline:
                note(link.poll(0.05))
            return result

        def now() -> Version:
            return next(each for each in store.versions(target) if each.version == sent.version)

        note(link.require())
        wait(_RETAINED_WAIT_S, lambda: False)
        with store.transaction():
            with suppress(UserError, OSError):  # only a rollback to it would miss it
                ledger.note_installed(target, read_bundle(_installed_path(site, target.name)))
            sent = issue(store, ledger)
        link.publish(topic_of(target), ledger.signed(target, sent), retain=True)
        if not wait(ECHO_WAIT_S, lambda: now().confirmed):
            reason = f"the broker did not pass it on; allow {topic_of(target)} in its ACL"
            with store.transaction():
                store.update_version(
                    target, sent.message, state="refused", reason=reason, confirmed=True
                )
        wait(args.wait, lambda: now().state != "sent")
        _report(target, now())


def _installed_path(site: Site, name: str) -> Path:
    paths = {each.name: each.model for each in site.surrogates}
    return (paths | {each.name: each.model or BUILT_IN_LEAK_MODEL for each in site.areas})[name]


def _report(target: Target, version: Version) -> None:
    if version.state == "sent":
        print(
            f"Sent version {version.version}. {target.gateway} has not answered yet; "
            "the broker keeps the model for it."
        )
    elif version.state == "accepted":
        print(f"{target} now runs version {version.version}.")
    else:
        raise UserError(
            f"{target}: version {version.version} was {version.state}: {version.reason}"
        )
