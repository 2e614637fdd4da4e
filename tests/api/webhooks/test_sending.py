"""Where a webhook may go. Names resolve through a table, and only this file's own servers are connected to."""

import ssl
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.receiver import SECRET, receiving
from towpath.settings import Settings
from towpath_api.errors import Invalid
from towpath_api.webhooks import Sender

PUBLIC = "93.184.215.14"
NAMED = "http://hooks.test"


def sender(*answers, **settings):
    """Each lookup gets the next of `answers`. One lookup too many fails the test."""
    left = list(answers)

    async def resolve(host):
        if isinstance(answer := left.pop(0), Exception):
            raise answer
        return answer

    return Sender(Settings(_env_file=None, **{"webhook_secret": SECRET, **settings}), resolve)


def trusting(*answers, **settings):
    return sender(*answers or [["127.0.0.1"]], webhook_allow_hosts="other.test, Hooks.Test", **settings)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.9", "192.168.1.1", "100.64.0.1", "169.254.7.7", "224.0.0.9"),
        *("::1", "::", "fd00::1", "fe80::1", "fec0::1", "ff0e::1"),
        *("::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::1"),
    ],
)
async def test_a_name_with_any_address_that_is_not_public_is_refused(address):
    with pytest.raises(Invalid, match="loopback or private"):
        await sender([PUBLIC, address]).check("https://hooks.test/x")


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        *(
            (text, "absolute URL")
            for text in ("", "/runs", "//hooks.test", "ftp://hooks.test", "https://", "https://[")
        ),
        ("https://hooks.test:99999/", "absolute URL"),
        ("http://hooks.test/", "plain HTTP"),
        ("https://me:word@hooks.test/", "password"),
    ],
)
async def test_a_malformed_or_plain_target_is_refused(target, cause):
    with pytest.raises(Invalid, match=cause):
        await sender().check(target)


async def test_a_public_or_allowed_target_is_taken_and_allowing_one_port_allows_no_other():
    checked = sender([PUBLIC, "2606:2800:21f::1"], ["10.1.2.3"], OSError(), webhook_allow_hosts="inside.test:8080")
    for target in ("https://hooks.test/", "http://inside.test:8080/", "https://not-yet.test/"):
        await checked.check(target)
    with pytest.raises(Invalid, match="plain HTTP"):
        await checked.check("http://inside.test:8081/")


@pytest.mark.parametrize("secret", [None, "whsec_", "whsec_abcde"])
async def test_no_webhook_is_taken_without_a_usable_secret(secret):
    with pytest.raises(Invalid, match="TOWPATH_WEBHOOK_SECRET"):
        await sender([PUBLIC], webhook_secret=secret).check("https://hooks.test/")


async def test_a_name_that_turns_private_after_submit_is_not_connected_to(receiver):
    inbox, checked = receiver.inbox(origin="https://hooks.test"), sender([PUBLIC], ["127.0.0.1"])
    await checked.check(inbox.url)

    assert "loopback or private" in (await checked.send(inbox.url, "msg_1", b"{}")).error


async def test_it_is_signed_with_each_secret_while_one_is_replaced(receiver):
    inbox = receiver.inbox(origin=NAMED)

    await trusting(webhook_secret=f"whsec_bmV3IHNlY3JldA==, {SECRET}").send(inbox.url, "msg_1", b"[1]")

    assert inbox.received[0].event == [1]
    assert len(set(inbox.received[0].headers["webhook-signature"].split())) == 2


async def test_a_redirect_is_not_followed(receiver):
    elsewhere = receiver.inbox()
    inbox = receiver.inbox(lambda handler: handler.reply(307, location=elsewhere.url), origin=NAMED)

    reply = await trusting().send(inbox.url, "msg_1", b"{}")

    assert (reply.status_code, elsewhere.received) == (307, [])
    assert "redirects are not followed" in reply.error


async def test_neither_silence_nor_an_endless_answer_holds_a_try(receiver):
    def flood(handler):
        handler.reply(200, content_length=2**50)
        while True:
            handler.wfile.write(b"x" * 65_536)

    done = threading.Event()
    silent, endless = receiver.inbox(lambda _: done.wait(60), origin=NAMED), receiver.inbox(flood, origin=NAMED)

    assert "No answer came" in (await trusting(webhook_timeout_seconds=0.2).send(silent.url, "msg_1", b"{}")).error
    assert (await trusting().send(endless.url, "msg_1", b"{}")).error is None
    done.set()


async def test_it_connects_to_the_checked_address_and_verifies_the_certificate_by_name(tmp_path, monkeypatch):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=x"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("hooks.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "hooks.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    with receiving(tls) as server:
        right, wrong = server.inbox(origin="https://hooks.test"), server.inbox(origin="https://other.test")

        assert (await trusting().send(right.url, "msg_1", b"{}")).error is None
        assert "CERTIFICATE_VERIFY_FAILED" in (await trusting().send(wrong.url, "msg_1", b"{}")).error

        assert right.received[0].headers["host"] == f"hooks.test:{server.server_port}"
        assert wrong.received == []
