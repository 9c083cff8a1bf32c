"""TLS and passwords, read from the files that the site names."""

import os
import ssl
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.site.broker import Broker


def tls_context(broker: Broker) -> ssl.SSLContext | None:
    """Verifies the broker's certificate and name. Nothing turns that off."""
    if not broker.uses_tls:
        return None
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            key = "cert_file"
            # The empty password stops OpenSSL from prompting for an encrypted key.
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")
    except OSError as error:
        raise UserError(
            f"broker.{key}: cannot use {getattr(broker, key)}: {error.strerror}. "
            "Certificates and keys must be readable PEM files, with no passphrase."
        ) from error
    return context


def password(broker: Broker) -> str | None:
    path, key = broker.password_file, "password_file"
    if name := broker.password_credential:
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise UserError(
                f"broker.password_credential: systemd passed no credentials. Add "
                f"LoadCredential={name}:FILE to the unit, or set CREDENTIALS_DIRECTORY."
            )
        path, key = Path(folder, name), "password_credential"
    if path is None:
        return None
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UserError(f"broker.{key}: cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise UserError(f"broker.{key}: save {path} as UTF-8 text.") from None
