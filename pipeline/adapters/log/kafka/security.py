"""TLS and SASL, from one set of settings, for librdkafka and for Faust."""

import ssl
from typing import Any

from memstream.schemas.errors import InvalidInput
from memstream.schemas.settings import Settings


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """None for a plain connection. To name a certificate is to ask for TLS."""
    certificate, key = settings.kafka_certificate, settings.kafka_certificate_key
    if not (settings.kafka_tls or settings.kafka_ca or certificate or key):
        return None
    if key and not certificate:
        raise InvalidInput("kafka_certificate_key needs kafka_certificate")
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
    except OSError as error:
        raise InvalidInput(
            f"kafka_ca: no PEM certificate in {settings.kafka_ca}: {error}"
        ) from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # or it would prompt for one
    except OSError as error:
        raise InvalidInput(
            f"kafka_certificate: {certificate} and its key must be PEM, with no password: {error}"
        ) from None
    return context


def login(settings: Settings) -> dict[str, str]:
    """The mechanism, username and password; empty without SASL."""
    user, password = settings.kafka_user, settings.kafka_password
    if user is None and password is None:
        return {}
    if user is None or password is None:
        raise InvalidInput("give both kafka_user and kafka_password, or neither")
    secret = password.get_secret_value().rstrip("\r\n")  # as a file of secrets often ends
    return {"mechanism": settings.kafka_mechanism, "username": user, "password": secret}


def librdkafka_options(settings: Settings) -> dict[str, Any]:
    sasl, wire = login(settings), "ssl" if tls_context(settings) else "plaintext"
    files = {
        "ssl.ca.location": settings.kafka_ca,
        "ssl.certificate.location": settings.kafka_certificate,
        "ssl.key.location": settings.kafka_certificate_key or settings.kafka_certificate,
    }
    return {
        "security.protocol": f"sasl_{wire}" if sasl else wire,
        **{f"sasl.{name}": value for name, value in sasl.items()},
        **{name: str(path) for name, path in files.items() if path},
    }
