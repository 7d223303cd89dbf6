"""Each real client with a small window, lending its login. Each gives a function that types a prompt."""

from memd.hosts.codex.gateway_config import GatewayConfig, is_listening
from tests.support.claude_code import ClaudeCode, prepare
from tests.support.codex import Codex
from tests.support.sandbox import wait_for

WINDOW, OUTPUT = 60_000, 8_000
SETUP = ("memd", "setup", "--yes", "--no-service", "--offline", "--model", "host")


def claude(sandbox, model):
    prepare(sandbox, model)
    sandbox.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "6"
    sandbox.run(*SETUP)
    return lambda text: ClaudeCode(sandbox).say(text)


def codex(sandbox, model):
    client = Codex(sandbox, model)
    client.config.write_text(f"model_auto_compact_token_limit = 48000\n{client.config.read_text()}")
    sandbox.run(*SETUP, "--gateway")
    sandbox.start("memd", "gateway")
    wait_for(lambda: is_listening(GatewayConfig.load(sandbox.places.gateway).port))
    return client.say


def shimmed(kind, **options):
    def start(sandbox, model):
        client = kind(sandbox, model, WINDOW, OUTPUT, **options)
        sandbox.run(*SETUP, client.name)
        return client.say

    return start
