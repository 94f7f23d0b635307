"""Where the broker is, and how to sign in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from rulstream.errors import InvalidInput

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS = 30


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    version_5: bool

    @classmethod
    def at(
        cls,
        url: str,
        protocol: str = "5",
        user: str | None = None,
        password: str | None = None,
        ca: Path | None = None,
        cert: Path | None = None,
        key: Path | None = None,
    ) -> Self:
        """No error quotes the URL, as it may hold a password."""
        try:
            parts = urlsplit(url)
            port = parts.port or PORTS[parts.scheme]
            (parts.hostname or "").encode("idna")
            if parts.scheme not in PORTS or not parts.hostname or parts.path.strip("/"):
                raise ValueError
        except (KeyError, ValueError):
            raise InvalidInput(
                "the broker must be mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS"
            ) from None
        user = user or unquote(parts.username or "") or None
        password = password or unquote(parts.password or "") or None
        if password and not user:
            raise InvalidInput("--password needs --user")
        if key and not cert:
            raise InvalidInput("--key needs --cert")
        if parts.scheme == "mqtt" and (ca or cert):
            raise InvalidInput("--ca and --cert are for TLS: write the broker as mqtts://HOST:PORT")
        tls = _tls(ca, cert, key) if parts.scheme == "mqtts" else None
        return cls(parts.hostname, port, user, password, tls, protocol == "5")

    def client(self, client_id: str, lasting: bool) -> mqtt.Client:
        """A `lasting` one keeps its session, and leaves acknowledging and reconnecting to us."""
        client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.version_5 else not lasting,
            protocol=mqtt.MQTTv5 if self.version_5 else mqtt.MQTTv311,
            reconnect_on_failure=not lasting,
            manual_ack=lasting,
        )
        client.username_pw_set(self.user, self.password)
        if self.tls:
            client.tls_set_context(self.tls)
        return client

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _tls(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key)
    except ssl.SSLError as error:
        raise InvalidInput(f"--ca, --cert and --key must be PEM files that fit: {error}") from None
    return context
