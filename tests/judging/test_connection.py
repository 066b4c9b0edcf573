import gzip
import json
import ssl
import time

import pytest

import digline_lab as dl
from tests.judging.loopback import completion, deserved, history, scores, serving, stored

BODY = json.dumps(completion("4")).encode()


@pytest.fixture
def issuer():
    return pytest.importorskip("trustme").CA()


@pytest.fixture
def secure_server(issuer):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    with serving(tls=context) as running:
        yield running


@pytest.fixture
def trusted_server(secure_server, issuer, monkeypatch):
    with issuer.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield secure_server


@pytest.mark.parametrize("kind", ["server", "trusted_server"])
@pytest.mark.parametrize(
    "opening",
    [b"HTTP/1.1 200 OK\r\nx-wait:", b"HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n"],
    ids=["headers", "body"],
)
def test_a_reply_that_drips_ends_at_the_deadline(request, kind, opening):
    def drip(socket):
        socket.write(opening)
        for _ in range(3000):
            socket.write(b" ")
            time.sleep(0.02)
        pytest.fail("the client never hung up")

    server = request.getfixturevalue(kind)
    server.answer = lambda call: drip
    with pytest.raises(dl.StoppedError, match="Timeout"):
        dl.rescore(history(1), server.judge(timeout=0.3, max_retries=0))


@pytest.mark.parametrize("headers", [{}, {"content-encoding": "gzip"}])
def test_a_huge_reply_is_unscored_and_not_paid_for_again(server, tmp_path, headers):
    body = b" " * 5_000_000 + BODY
    server.answer = lambda call: (200, gzip.compress(body) if headers else body, headers)
    for _ in range(2):
        dl.rescore(history(1), server.judge(), into=tmp_path)
    assert [row["why"] for row in stored(tmp_path)] == ["reply too large"] and len(
        server.calls
    ) == 1


def test_a_deeply_nested_reply_is_an_error_of_ours(server):
    server.answer = lambda call: (200, b"[" * 200_000, {})
    with pytest.raises(dl.StoppedError, match="format"):
        dl.rescore(history(1), server.judge())


def test_an_untrusted_certificate_is_named(secure_server):
    with pytest.raises(
        dl.StoppedError, match=r"certificate .* \(unable to get local issuer"
    ) as caught:
        dl.rescore(history(), secure_server.judge())
    assert caught.value.cause == "certificate" and not secure_server.calls


def test_a_trusted_certificate_lets_the_calls_through(trusted_server):
    assert scores(dl.rescore(history(), trusted_server.judge()).history) == deserved(6)


@pytest.mark.parametrize(
    ("path", "header", "key", "sent"),
    [
        ("/openai/deployments/grader", None, "0123456789", {"api-key": "0123456789"}),
        (
            "/openai/deployments/grader",
            None,
            "eyJ.entra.token",
            {"authorization": "Bearer eyJ.entra.token"},
        ),
        ("/openai/v1", None, "0123456789", {"authorization": "Bearer 0123456789"}),
        ("/v1", "X-Api-Key", "0123456789", {"x-api-key": "0123456789"}),
    ],
)
def test_the_header_that_carries_the_key(server, monkeypatch, path, header, key, sent):
    monkeypatch.setenv("MY_KEY", key)
    url = f"{server.url}{path}?api-version=1"
    dl.rescore(history(1), server.judge(base_url=url, api_key_env="MY_KEY", api_key_header=header))
    (call,) = server.calls
    assert {name.lower(): value for name, value in call.headers.items() if key in value} == sent
    assert call.path == f"{path}/chat/completions?api-version=1"
