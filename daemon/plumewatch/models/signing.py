"""Ed25519 keys, and the signed message that carries a bundle to one model of one gateway."""

import base64
import os
from hashlib import blake2b
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from plumewatch.errors import UserError
from plumewatch.models.bundle import MAX_BYTES, BundleError

_PRIVATE, _PUBLIC = b"plumewatch-private-key-1", b"plumewatch-public-key-1"
_PREFIX = b"plumewatch-deployment-1\n"  # signed too, so no other signed thing can pass for one
MAX_MESSAGE_BYTES = MAX_BYTES + 4096

Cause = Literal["retraining", "push", "rollback"]


class Deployment(Struct, frozen=True, kw_only=True):
    gateway: str
    name: str  # of the area or surrogate
    cause: Cause
    sender: str = ""  # which retrainer
    bundle: bytes

    def sign(self, key: SigningKey) -> bytes:
        return bytes(key.sign(_PREFIX + msgspec.msgpack.encode(self)))

    @classmethod
    def verify(cls, signed: bytes, key: VerifyKey) -> Self:
        """Nothing is parsed before the signature has been checked."""
        if len(signed) > MAX_MESSAGE_BYTES:
            raise BundleError(f"it has {len(signed):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
        try:
            content = key.verify(signed)
        except CryptoError:
            raise BundleError("its signature is wrong: another key, or a damaged message") from None
        try:
            if not content.startswith(_PREFIX):
                raise BundleError("it has an unknown format; upgrade Plumewatch")
            return msgspec.msgpack.decode(content.removeprefix(_PREFIX), type=cls)
        except msgspec.DecodeError as error:
            raise BundleError(f"it is not a deployment ({error})") from error


def deployment_id(signed: bytes) -> str:
    return blake2b(signed, digest_size=10).hexdigest()


def write_keys(private: Path, public: Path) -> None:
    for path in (private, public):
        if path.exists():
            raise UserError(f"{path} exists, and a key is never overwritten; choose another name")
    key = SigningKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(b"%s %s\n" % (_PRIVATE, base64.b64encode(bytes(key))))
    public.write_bytes(b"%s %s\n" % (_PUBLIC, base64.b64encode(bytes(key.verify_key))))


def read_private_key(path: Path) -> SigningKey:
    return SigningKey(_read_key(path, _PRIVATE, "--key", "NAME.key"))


def read_public_key(path: Path) -> VerifyKey:
    return VerifyKey(_read_key(path, _PUBLIC, "retraining.public_key", "NAME.pub"))


def _read_key(path: Path, label: bytes, setting: str, wanted: str) -> bytes:
    try:
        found, encoded = path.read_text(encoding="utf-8-sig").split()
        key = base64.b64decode(encoded, validate=True)
        if found.encode() == label and len(key) == 32:
            return key
        cause = "it is another kind of key"
    except OSError as error:
        cause = str(error.strerror)
    except ValueError:
        cause = "it is not a Plumewatch key"
    raise UserError(
        f"{setting}: cannot use {path}: {cause}. "
        f"Give the {wanted} that `plumewatch-export keygen NAME` writes."
    )
