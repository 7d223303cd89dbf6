import logging
import time
from email.utils import formatdate

import anyio
import pytest

from memd.models.anthropic import Anthropic
from memd.models.model import Outage, Rejected, Request, TooLong
from memd.models.openai import OpenAI
from memd.models.providers import read_key
from tests.support.loopback import Loopback, Raw, Reply

REQUEST = Request("Be brief.", "A private sentence.", 50)
both = pytest.mark.parametrize("provider", [Anthropic, OpenAI])


def call(provider, answer, key="the-key", path=""):
    with Loopback(lambda request: answer) as server:
        reply = anyio.run(provider("small", server.url + path).complete, REQUEST, key)
    return reply, server.requests


def error(status, message, **headers):
    return Raw(status, {"type": "error", "error": {"type": "error", "message": message}}, headers)


@both
def test_a_reply_has_its_text_and_tokens_but_no_thinking(provider):
    reply, [sent] = call(provider, Reply("Fine.", thinking="Hmm.", usage=70, output_tokens=5))
    assert (reply.finished_text(), reply.tokens) == ("Fine.", 75)
    assert (sent.text, sent.body["model"], sent.body["max_tokens"]) == (
        "Be brief.\nA private sentence.",
        "small",
        50,
    )
    assert "the-key" in str(sent.headers)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/"])
def test_a_compatible_server_may_be_named_with_or_without_its_version_and_needs_no_key(path):
    _, [sent] = call(OpenAI, Reply("Fine."), key="", path=path)
    assert sent.path == "/v1/chat/completions"
    assert "authorization" not in sent.headers


@both
@pytest.mark.parametrize(
    ("answer", "advice", "billed"),
    [
        (error(401, "bad key the-key"), "check the key", False),
        (error(404, "no such model"), "model.name", False),
        (error(429, "slow down"), "limiting requests", False),
        (error(529, "overloaded"), "overloaded", False),
        (error(400, "A private sentence."), "refused the request", False),
        (Raw(200, "<html>Sign in</html>"), "model.base_url", False),
        (Raw(200, {"content": 3, "choices": []}), "model.base_url", False),
        (Raw(200, '{"content": [{"ty', {"content-length": 900}), "hung up", True),
        (Raw(307, "", {"location": "/elsewhere/messages"}), "HTTP 307", False),
    ],
)
def test_a_fault_is_told_in_words_that_hold_no_key_or_conversation(provider, answer, advice, billed):
    with pytest.raises(Outage, match=advice) as caught:
        call(provider, answer)
    assert caught.value.billed == billed
    assert "the-key" not in str(caught.value) and "private" not in str(caught.value)


@both
def test_a_server_that_is_not_there_costs_nothing(provider):
    with Loopback() as server:
        model = provider("small", server.url)
    with pytest.raises(Outage, match="cannot be reached") as caught:
        anyio.run(model.complete, REQUEST, "the-key")
    assert not caught.value.billed


@both
def test_retry_after_is_reported_and_not_slept_through(provider):
    for header, seconds in ("600", 600), (formatdate(time.time() + 600, usegmt=True), 600), ("nan", 0):
        with pytest.raises(Outage) as caught:
            call(provider, error(429, "slow down", **{"retry-after": header}))
        assert caught.value.retry_after == pytest.approx(seconds, abs=60)


@pytest.mark.parametrize(
    ("provider", "stop"),
    [(Anthropic, "max_tokens"), (Anthropic, "refusal"), (OpenAI, "length"), (OpenAI, "content_filter")],
)
def test_an_unfinished_reply_is_not_used(provider, stop):
    reply, _ = call(provider, Reply("It all went", stop=stop))
    with pytest.raises(Rejected):
        reply.finished_text()


@both
@pytest.mark.parametrize(
    ("message", "excess"),
    [
        ("prompt is too long: 250000 tokens > 200000 maximum", 0.2),
        ("The maximum context length is 4000 tokens, but your messages came to 8000 tokens.", 0.5),
        ("the request exceeds the available context size", 0),
    ],
)
def test_a_prompt_that_is_too_long_says_by_how_much(provider, message, excess):
    with pytest.raises(TooLong) as caught:
        call(provider, error(400, message))
    assert caught.value.excess == pytest.approx(excess)


@both
def test_nothing_is_taken_from_the_environment(provider, monkeypatch, caplog):
    with Loopback() as elsewhere:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
            monkeypatch.setenv(name, "stray")
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: stray")
        monkeypatch.setenv("ANTHROPIC_LOG", "debug")
        with caplog.at_level(logging.INFO):
            _, [sent] = call(provider, Reply("Fine."))
    assert "stray" not in str(sent.headers) and not elsewhere.requests
    assert "private" not in caplog.text


def test_the_key_comes_from_the_named_variable_then_systemd_then_the_private_file(tmp_path, monkeypatch):
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "stray")
    assert read_key("", tmp_path / "api-key") == ""
    (tmp_path / "api-key").write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    (tmp_path / "api-key").chmod(0o600)
    assert read_key("TEST_KEY", tmp_path / "api-key") == "from-file"
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit" / "api-key").write_text("from-systemd")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "unit"))
    assert read_key("TEST_KEY", tmp_path / "api-key") == "from-systemd"
    monkeypatch.setenv("TEST_KEY", "from-variable")
    assert read_key("TEST_KEY", tmp_path / "api-key") == "from-variable"


@pytest.mark.parametrize(("text", "mode", "advice"), [("k", 0o644, "chmod 600"), ("a\nb", 0o600, "one line")])
def test_an_unusable_key_file_is_refused_with_its_fix(tmp_path, text, mode, advice):
    (tmp_path / "api-key").write_text(text)
    (tmp_path / "api-key").chmod(mode)
    with pytest.raises(Outage, match=advice):
        read_key("", tmp_path / "api-key")
