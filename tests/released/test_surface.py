"""The public surface may grow, but nothing that was released may go or be renamed."""

import json
import re

import pytest

from memd.config import Compact
from memd.core.compaction.options import CompactOptions
from memd.core.compaction.thresholds import Thresholds
from tests.released import FIXTURES, surface
from tests.support import transcripts
from tests.support.daemon import said

RELEASED = json.loads((FIXTURES / "surface.json").read_text())


def missing(part, found):
    return sorted(set(RELEASED[part]) - found)


def test_commands_keep_their_flags_and_arguments(box):
    assert missing("commands", surface.commands(box)) == []


def test_configuration_keys_keep_their_defaults():
    """The one exception: a summary's default budget is still 12,000, but grows with a very large window."""
    assert missing("defaults", surface.defaults()) == ["compact.summary_tokens = 12000"]
    assert Compact().fill(CompactOptions(), Thresholds()).summary_tokens == 12_000


@pytest.mark.parametrize("turn", range(max(map(len, RELEASED["choices"].values()))))
def test_configuration_keys_keep_their_choices(box, turn):
    chosen = {key: values[turn % len(values)] for key, values in RELEASED["choices"].items()}
    box.configure("".join(f'{key} = "{value}"\n' for key, value in chosen.items()))
    path = transcripts.sample(transcripts.ClaudeCode).save(box.root)
    done = box.run("memd", "compact", str(path), "--strategy", "collapse", "--tail-tokens", "0")
    assert "Never round before tax." in done.stdout


def test_routes_keep_the_fields_of_their_answers(box):
    assert missing("answers", surface.answers(box.serve(surface.SETTINGS))) == []


def test_routes_keep_the_fields_of_their_requests(memd):
    """A route ignores a field that it does not know, so one that it refuses by name is one that it reads."""
    memd.push("trial", said("Hello."))

    def refuses(route, field, value):
        status, answer = surface.send(
            memd, route, {field: value}, id="trial", ref="s1", job="1", host="codex"
        )
        return status == 400 and bool(re.search(rf"`{field}[`\[]", answer["error"]["message"]))

    requests = RELEASED["requests"]
    released = [(route, field, choices) for route in requests for field, choices in requests[route].items()]
    unread = [(route, field) for route, field, _ in released if not refuses(route, field, [[0.5]])]
    refused = [
        (route, it) for route, field, choices in released for it in choices if refuses(route, field, it)
    ]
    assert (unread, refused) == ([], [])


def test_the_client_keeps_its_names_signatures_and_results(memd):
    assert missing("client", surface.client(memd)) == []
