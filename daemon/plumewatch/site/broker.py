"""`[broker]`: where it is, and how to log in."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from plumewatch.site.section import Port, Section


class Broker(Section, frozen=True, kw_only=True):
    host: Annotated[str, Meta(min_length=1)]  # a name or an address
    port: Port | None = None  # 1883, or 8883 with TLS
    protocol: Literal["auto", "5", "3.1.1"] = "auto"  # auto prefers 3.1.1, which costs half the CPU
    keepalive_s: Annotated[int, Meta(ge=1, le=65535)] = 30  # a silent link is probed this often
    tls: bool = False  # implied by `ca_file` and `cert_file`
    ca_file: Path | None = None  # the system's authorities when absent
    cert_file: Path | None = None  # a client certificate, in PEM
    key_file: Path | None = None  # its key, unless the certificate's file holds it
    username: str | None = None  # to log in with
    password_file: Path | None = None  # holds the password and nothing else
    password_credential: str | None = None  # the name of a systemd credential
    allow_clear_password: bool = False  # send it to another machine without TLS

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    def __post_init__(self) -> None:
        has_password = self.password_file or self.password_credential
        if self.password_file and self.password_credential:
            raise ValueError("give `password_file` or `password_credential`, not both")
        if has_password and not self.username:
            raise ValueError("a password needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        if has_password and not (self.uses_tls or self.allow_clear_password or _local(self.host)):
            raise ValueError(
                f"the password would travel to {self.host} in clear; "
                "set `tls = true`, or `allow_clear_password = true` to accept that"
            )


def _local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
