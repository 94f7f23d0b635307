"""Where notices go: Apprise's URLs, and the four plainer forms of compose's ALERTS_TO."""

import hashlib
import html
import logging
import re
from urllib.parse import parse_qsl, quote, unquote, urlencode

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from rulstream.errors import InvalidInput
from rulstream.notify.digest import Digest

logger = logging.getLogger(__name__)

LARGEST_BODY = 4000  # ntfy takes 4,096 bytes, and Telegram as many characters
# These services call everyone on a bare @all or @everyone, which Apprise leaves as it is.
AT_CALLS = {"Discord", "Guilded", "Matrix", "Mattermost", "Rocket.Chat", "Zulip"}
_CHAT = re.compile(r"(?:slack|teams):(https?://.*)")
_MAIL = re.compile(r"smtp://(?:([^:]*):(.*)@)?([^@/]+):(\d+)/([^/]+@[^/]+)")
_ASSET = AppriseAsset(
    app_id="rulstream", app_desc="rulstream", image_url_mask="", image_url_logo=""
)


def split_urls(text: str) -> list[str]:
    """At the spaces before each URL, as a mail password may have spaces of its own."""
    return [one for one in re.split(r",?\s+(?=\w+:(?:https?:)?//)", text.strip()) if one]


class Destination:
    def __init__(self, url: str, number: int) -> None:
        """A URL holds secrets, so errors and logs name it by its `number`."""
        # Apprise's own log may quote a URL. `send` passes its causes on without the secrets.
        logging.getLogger("apprise").propagate = False
        chat = _CHAT.fullmatch(url)
        url = chat[1] if chat else url
        self._apprise, self._bare_chat = Apprise(asset=_ASSET), False
        if not self._apprise.add(_as_mail(url) or url):
            self._bare_chat = bool(chat)
            if not (webhook := _as_webhook(url, self._bare_chat)) or not self._apprise.add(webhook):
                raise InvalidInput(
                    f"--to: destination {number} is not a URL that Apprise knows, such as "
                    "mailtos://USER:PASSWORD@example.com, ntfys://HOST/TOPIC or https://HOST/PATH"
                )
        service = self._apprise[0]
        self._service = str(service.service_name)
        self.name = f"destination {number} ({self._service})"
        self.size: int = min(LARGEST_BODY, service.body_maxlen)
        self.fingerprint = hashlib.sha256(url.encode()).hexdigest()[:16]
        pieces = re.split(r"[/:@?&=,\s]", f"{url} {unquote(url)}")[1:]
        self._secrets = sorted({one for one in pieces if len(one) > 3}, key=len, reverse=True)

    def send(self, digest: Digest, kind: NotifyType) -> bool:
        body = digest.body
        if self._service in AT_CALLS or self._bare_chat:
            body = body.replace("@", "@\N{ZERO WIDTH SPACE}")
        if self._bare_chat:
            body = html.escape(body, quote=False)
        result = self._apprise.notify(body, digest.title, kind, NotifyFormat.TEXT)
        if not result:
            cause = " ".join(entry.message for entry in result.logs())
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            logger.warning(
                "A notice did not reach %s, and will be sent again: %s", self.name, cause
            )
        return bool(result)


def _as_mail(url: str) -> str | None:
    """smtp://[USER:PASSWORD@]HOST:PORT/TO, with nothing in it percent-encoded."""
    if not (found := _MAIL.fullmatch(url)):
        return None
    user, password, host, port, to = found.groups()
    sender = user if user and "@" in user else to.split(",")[0]
    # A plant's own relay seldom has a certificate. A password is never sent without one.
    options = {"smtp": host, "from": sender, "to": to, "mode": "starttls" if user else "insecure"}
    if user:
        options |= {"user": user, "pass": password}
    return f"mailto://{host}:{port}?{urlencode(options, quote_via=quote)}"


def _as_webhook(url: str, chat: bool) -> str | None:
    """Any other web address gets JSON. A chat server wants the message in the field `text`."""
    if not url.startswith(("http://", "https://")):
        return None
    address, _, query = url.partition("?")
    # Apprise passes on the parameters that begin with a hyphen, and takes the rest as its own.
    options = [(f"-{name}", value) for name, value in parse_qsl(query, keep_blank_values=True)]
    if chat:
        options.append((":message", "text"))
    return f"json{address.removeprefix('http')}?{urlencode(options, quote_via=quote)}"
