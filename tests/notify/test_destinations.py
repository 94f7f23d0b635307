"""Each form of destination, sent a real message."""

import ssl
import subprocess

import pytest
from aiosmtpd.smtp import AuthResult
from apprise import NotifyType

from rulstream.notify.destinations import Destination, split_urls
from rulstream.notify.digest import Digest
from tests.needs import program
from tests.notify.receivers import mail_server, webhook
from tests.servers import free_port, rulstream

TEXT = "<!channel> <b>Kühler</b> & @all"
MESSAGE = Digest("P-7 is critical", TEXT)


def sent(url):
    return Destination(url, 1).send(MESSAGE, NotifyType.FAILURE)


def test_a_web_address_gets_json_at_its_own_path_and_query():
    with webhook() as hook:
        assert sent(f"http://{hook.address}/hooks/a%20b?token=x%26y&format=1")
    (message,) = hook.received
    assert message["path"] == "/hooks/a%20b?token=x%26y&format=1"
    assert (message["title"], message["message"], message["type"]) == (*MESSAGE, "failure")


@pytest.mark.parametrize("kind", ["slack", "teams"])
def test_a_chat_gets_text_that_calls_no_one(kind):
    with webhook() as hook:
        assert sent(f"{kind}:http://{hook.address}/services/T0/B0")
    text = hook.received[0]["text"]
    assert text.startswith("&lt;!channel&gt; &lt;b&gt;Kühler") and "@all" not in text


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("slack:https://hooks.slack.com/services/T0/B0/X0", "Slack"),
        (
            "teams:https://prod-1.westeurope.logic.azure.com:443/workflows/ab12/triggers/manual"
            "/paths/invoke?api-version=2016-06-01&sig=cd34",
            "Workflows",
        ),
    ],
)
def test_the_chat_services_own_addresses_go_to_their_plugins(url, service):
    assert service in Destination(url, 1).name


def test_a_relay_gets_mail_for_each_address_in_which_markup_is_text():
    with mail_server() as server:
        assert sent(f"smtp://{server.address}/shop@example.com,planner@example.com")
    assert {one["to"] for one in server.received} == {"shop@example.com", "planner@example.com"}
    mail = server.received[0]
    assert mail["subject"] == MESSAGE.title
    assert TEXT in mail.get_body(["plain"]).get_content()
    assert "<b>" not in mail.get_body(["html", "plain"]).get_content().replace(TEXT, "")


def test_a_mail_password_is_sent_as_typed_and_only_over_tls(tmp_path, monkeypatch):
    certificate, logins = tmp_path / "loopback.pem", []
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", certificate, "-out", certificate]
    subprocess.run([program("openssl"), *command.split(), *files], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    def admit(server, session, envelope, mechanism, login):
        logins.append((login.login, login.password))
        return AuthResult(success=True)

    url = "smtp://me@example.com:p@s/s: 'w%41+&d@{}/you@example.com"
    with mail_server(authenticator=admit, auth_require_tls=False) as plain:
        assert not sent(url.format(plain.address)) and not logins
    with mail_server(authenticator=admit, tls_context=tls) as server:
        assert sent(url.format(server.address))
    assert logins == [(b"me@example.com", b"p@s/s: 'w%41+&d")]
    assert "me@example.com" in server.received[0]["from"]


def test_several_destinations_share_one_variable():
    urls = ["smtp://me:two words@mail:587/a@example.com,b@example.com", "slack:https://a/b"]
    assert split_urls(f" {urls[0]}  {urls[1]}, ntfy://c\n") == [*urls, "ntfy://c"]


def test_no_secret_reaches_a_log_or_an_error():
    with webhook() as hook:
        hook.status = 429
        urls = f"json://me:hunter2@{hook.address}/hunter2?-key=hunter2"
        urls += f" smtp://me:hunter2@127.0.0.1:{free_port()}/you@example.com"
        failed = rulstream("notify", "--test", env={"ALERTS_TO": urls}).stderr
    unknown = rulstream("notify", "--test", "--to", "nothing://me:hunter2@host/hunter2").stderr
    assert "429" in failed and "destination 2 (E-Mail)" in failed
    assert "destination 1 is not a URL" in unknown
    assert "hunter2" not in failed + unknown
