"""The daemon against a real local model. It is opt-in: docs/architecture.md says how to run it."""

import os
import socket
import subprocess
from urllib.request import urlopen

import pytest

from memd.demo.transcript import RULE
from tests.support.answers import model_table
from tests.support.daemon import replied, said, used
from tests.support.sandbox import wait_for

SERVER, WEIGHTS = os.environ.get("MEMD_LLAMA_SERVER"), os.environ.get("MEMD_LLAMA_MODEL")
# To answer within memd's deadline on one core. So small a model rambles, so the context ends some 450 tokens
# after the prompt. An 8-bit cache writes four times as fast as the default.
OPTIONS = "--ctx-size 1536 --parallel 1 --threads 1 -ctk q8_0 -ctv q8_0 --seed 1"


def is_up(url):
    try:
        return urlopen(f"{url}/health").status == 200
    except OSError:
        return False


@pytest.mark.skipif(not (SERVER and WEIGHTS), reason="set MEMD_LLAMA_SERVER and MEMD_LLAMA_MODEL")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_real_models_answers_are_used_or_discarded_and_nothing_is_lost(box, provider):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    options = ["--port", port, *OPTIONS.split()]
    box.start(SERVER, "--model", WEIGHTS, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: is_up(f"http://127.0.0.1:{port}"), 120)
    box.env["TEST_KEY"] = "unused"
    box.serve(model_table(f"http://127.0.0.1:{port}", provider))
    box.push(
        "s", said(RULE) + used("Bash", "collected 1 item\n" * 1_300, command="pytest") + replied("Done.")
    )
    model = wait_for(lambda: not (state := box.status()["model"])["queued"] and state, 800)
    print(model)
    assert model["tokens_today"] > 1_000
    assert model["last_error"] is None or "discarded" in model["last_error"]
    assert RULE in box.post("s", "compact")["summary"]
