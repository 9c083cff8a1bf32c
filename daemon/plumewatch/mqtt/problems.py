"""Why a connection failed, in words that say what to do."""

import ssl

from paho.mqtt.reasoncodes import ReasonCode

UNSUPPORTED_PROTOCOL = 0x84
_LOGIN_REFUSED = {0x86, 0x87}
_TAKEN_OVER = 0x8E
_CERTIFICATE_EXPIRED = 10  # OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED
_CERTIFICATE_NOT_YET_VALID = 9


def unreachable(error: Exception) -> str:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"cannot be reached ({getattr(error, 'strerror', None) or error})"
    if error.verify_code == _CERTIFICATE_EXPIRED:
        return "has an expired certificate; renew it, or check this machine's clock"
    if error.verify_code == _CERTIFICATE_NOT_YET_VALID:
        return "has a certificate that is not valid yet; check this machine's clock"
    return (
        f"has a certificate that is not trusted ({error.verify_message}); "
        "check `ca_file` and `host`"
    )


def refused(reason: ReasonCode) -> str:
    if reason.value in _LOGIN_REFUSED:
        return f"refused the login ({reason}); check `username`, the password and any certificate"
    return f"refused the connection ({reason})"


def unanswered(uses_tls: bool) -> str:
    advice = (
        "it may want a client certificate, or ours may have expired"
        if uses_tls
        else "the port may need `tls = true`, or another `protocol`"
    )
    return f"closed the connection before answering; {advice}"


def dropped(reason: ReasonCode, client_id: str, repeatedly: bool) -> str:
    """Mosquitto 2.0 and MQTT 3.1.1 give no reason for an eviction, but it repeats."""
    if reason.value == _TAKEN_OVER or repeatedly:
        return (
            f"keeps dropping the connection, as it does when another client has the id "
            f"{client_id!r}; give each gateway its own `id`"
        )
    return f"is no longer connected ({reason})"


def oversized(limit: int, queue_is_lost: bool) -> str:
    remedy = "all that it had queued is discarded" if queue_is_lost else "MQTT 5 is now tried"
    return (
        f"sent a message of over {limit:,} bytes, so {remedy}; "
        "limit the size of messages on the broker"
    )


def denied_subscription(topics: list[str]) -> str:
    return f"denied the subscription to {', '.join(topics)}; allow it in the broker's ACL"
