import pytest

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind, Origin, Tool
from memd.core.errors import MemdError
from memd.hosts import messages

PROMPT = {"role": "user", "content": "Run the tests."}
ARGUMENTS = '{"command": "pytest"}'
CONVERSATIONS = {
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "pytest"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
    ],
    "openai chat": [
        {
            "role": "assistant",
            "tool_calls": [{"id": "c", "function": {"name": "bash", "arguments": ARGUMENTS}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
    ],
    "openai responses": [
        {"type": "reasoning", "summary": [], "encrypted_content": "opaque"},
        {"type": "function_call", "call_id": "c", "name": "bash", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
    ],
}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_each_form_gives_a_prompt_and_one_round(name):
    records = []
    for at, message in enumerate([PROMPT, *CONVERSATIONS[name]]):
        records.append(messages.read(name.split()[0], message, str(at), records[-1] if records else None))
    conversation = Conversation(records)
    prompt, *_, call, result = conversation.entries
    assert (prompt.origin, call.tool, call.subject, result.text) == (
        Origin.PERSON,
        Tool.SHELL,
        "pytest",
        "ok",
    )
    assert conversation.rounds.starts == [0, 1]


@pytest.mark.parametrize("format", ["anthropic", "openai"])
@pytest.mark.parametrize("change", [{"memd_origin": "injected"}, {"role": "system"}])
def test_a_message_that_no_person_typed_is_injected(format, change):
    assert [entry.origin for entry in messages.read(format, PROMPT | change, "0").entries] == [
        Origin.INJECTED
    ]


def test_an_image_inside_a_result_becomes_a_marker():
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [image]}
    (entry,) = messages.read("anthropic", {"role": "user", "content": [result]}, "0").entries
    assert (entry.kind, entry.text) == (Kind.RESULT, "[image]")


@pytest.mark.parametrize(
    ("format", "message", "fault"),
    [
        ("gemini", PROMPT, "format"),
        ("anthropic", {"role": "robot", "content": "Hi"}, "role"),
        ("anthropic", {"role": "user", "content": 7}, "content"),
        ("anthropic", {"role": "user", "content": [{"type": "tool_result"}]}, "tool_use_id"),
        ("openai", {"role": "user"}, "content"),
        ("openai", {"role": "tool", "content": "ok"}, "tool_call_id"),
        ("openai", {"role": "user", "content": b"bytes"}, "plain JSON"),
    ],
)
def test_a_malformed_message_is_refused_with_its_fault(format, message, fault):
    with pytest.raises(MemdError, match=fault):
        messages.read(format, message, "0")


@pytest.mark.parametrize(
    "usage",
    [
        {
            "input_tokens": 10,
            "cache_read_input_tokens": 80,
            "cache_creation_input_tokens": 5,
            "output_tokens": 5,
        },
        {"prompt_tokens": 95, "prompt_tokens_details": {"cached_tokens": 80}, "completion_tokens": 5},
        {"input_tokens": 95, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 5},
    ],
)
def test_cached_tokens_are_counted_once(usage):
    assert messages.context_tokens(usage) == 100
