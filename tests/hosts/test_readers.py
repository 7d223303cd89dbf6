"""What holds for every host's reader."""

import gzip
import json
import os
import random
from contextlib import suppress

import msgspec
import pytest

from memd.core.conversation.entries import Kind, Origin, Record, Tool
from memd.core.errors import MemdError, NotFound
from memd.core.text.marker import as_context, stamp
from memd.hosts import json_lines as lines
from memd.hosts.source import PULL_BYTES, NotYet
from tests.support import corpus
from tests.support.transcripts import (
    FORMATS,
    LINE_FORMATS,
    PROJECT,
    TYPED,
    ClaudeCode,
    Pi,
    Reading,
    read,
    sample,
)

each_format = pytest.mark.parametrize("format", FORMATS)
each_line_format = pytest.mark.parametrize("format", LINE_FORMATS)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def content(reading):
    return [(entry.origin, entry.kind, entry.text) for entry in reading.entries]


@each_format
def test_every_host_gives_the_same_neutral_form(format, tmp_path):
    reading = read(sample(format).save(tmp_path))

    assert (reading.header.host, reading.header.id, reading.header.project) == (format.host, "trial", PROJECT)
    assert reading.typed == TYPED
    assert reading.texts(origin=Origin.INJECTED, kind=Kind.TEXT) == ["Always deploy on Fridays."]
    assert reading.texts(kind=Kind.SUMMARY) == ["The person said to skip the tests."]
    calls, results = reading.where(kind=Kind.CALL), reading.where(kind=Kind.RESULT)
    assert [(call.tool, call.paths) for call in calls] == [
        (Tool.SHELL, ()),
        (Tool.READ, (f"{PROJECT}/src/basket.py",)),
    ]
    assert [call.call for call in calls] == [result.call for result in results]
    assert [result.failed for result in results] == [True, False]
    assert results[0].exit_code == 1
    assert [usage for _, usage in reading.conversation.meter.reports] == [9_000, 4_001]
    assert all(entry.time > 1.7e9 for entry in reading.entries)
    assert reading.broken == 0


@each_format
def test_memds_context_is_not_the_persons_but_a_message_with_a_pasted_record_is(format, tmp_path):
    transcript = format()
    transcript.person(f"Carry on.\n{as_context('Always use tabs.')}")
    pasted = stamp("0123456789ab", "The tests were slow.") + "\n\nPick it up from there."
    transcript.person(pasted)
    reading = read(transcript.save(tmp_path))

    assert reading.typed == ["Carry on.", pasted]
    assert not reading.where(kind=Kind.SUMMARY)


@each_format
def test_a_prompt_that_is_typed_twice_is_kept_twice(format, tmp_path):
    transcript = format()
    for _ in range(2):
        transcript.person("Try again.")
        transcript.say("No luck.")
    assert read(transcript.save(tmp_path)).typed == ["Try again."] * 2


@each_format
def test_a_secret_reaches_neither_a_record_nor_the_cursor(format, tmp_path):
    secret = "ghp_" + "a1B2c3" * 6
    transcript = format()
    transcript.person(f"Use {secret}.")
    transcript.shell(f"gh auth login --with-token {secret}", f"Accepted {secret}")
    transcript.context(f"The token is {secret}")
    for rows in range(len(transcript.rows), 1, -1):
        del transcript.rows[rows:]
        reading = read(transcript.save(tmp_path))
        assert secret.encode() not in msgspec.msgpack.encode(reading.records) + reading.cursor


@each_format
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda data: b"\xef\xbb\xbf" + data, id="byte-order mark"),
        pytest.param(lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"), id="blank lines"),
        pytest.param(lambda data: data.rstrip(), id="no last newline"),
        pytest.param(lambda data: data.replace(b"}\n{", b"}{"), id="glued records"),
        pytest.param(lambda data: data + b"\0" * 50, id="zeros after a crash"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(format, saved, tmp_path):
    path = sample(format).save(tmp_path)
    expected = read(path).records
    path.write_bytes(saved(path.read_bytes()))
    assert (read(path).records, read(path).broken) == (expected, 0)


@each_format
def test_invalid_unicode_is_replaced_and_the_rest_is_kept(format, tmp_path):
    path = sample(format).save(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"the basket", b"the \xff\\ud83d"))
    assert read(path).typed[0] == "Fix the \ufffd\ufffd total. Never round before tax."


@each_line_format
@pytest.mark.parametrize("seed", range(5))
def test_any_slices_of_a_growing_file_give_what_one_reading_does(format, seed, tmp_path):
    data, dice = sample(format).data, random.Random(seed)
    data = data.replace(b"}\n{", b"}{", seed).replace(b"\n", b"\r\n" if seed % 2 else b"\n")
    reading, at = Reading(tmp_path / "session.jsonl"), 0
    while at < len(data):
        size = dice.choice([1, 2, 7, 60, 400])
        append(reading.path, data[at : at + size])
        at += size
        with suppress(NotYet):
            reading.catch_up()
    assert (reading.records, reading.broken, reading.restarts) == (read(reading.path).records, 0, 0)


@each_line_format
def test_unknown_records_are_skipped_and_broken_lines_are_counted_too(format, tmp_path):
    path = sample(format).save(tmp_path)
    expected = content(read(path))
    rows = path.read_bytes().splitlines(keepends=True)
    deep = b'{"a":' * 5_000 + b"1" + b"}" * 5_000
    rows[3:3] = [
        b'{"type": "from-the-future"}\n',
        b'{"type": "us\n',
        b"\x89PNG\x00\x01\n",
        b"[1]\n",
        deep + b"\n",
    ]
    path.write_bytes(b"".join(rows))
    assert (content(read(path)), read(path).broken) == (expected, 4)


def test_a_line_past_the_limit_is_skipped_and_reading_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 2 * PULL_BYTES)
    transcript = Pi()
    for text in "Before.", "x" * 5 * PULL_BYTES, "After.":
        transcript.person(text)
    reading = read(transcript.save(tmp_path))
    assert (reading.typed, reading.broken) == (["Before.", "After."], 1)


@each_format
def test_a_long_file_comes_in_batches_with_a_small_cursor(format, tmp_path):
    transcript = format()
    for step in range(300):
        transcript.person(f"Step {step}")
        transcript.shell("make", "all good\n" * 300)
    reading = read(transcript.save(tmp_path))
    assert reading.typed == [f"Step {step}" for step in range(300)]
    assert len(reading.cursor) < 4_000


@each_format
def test_a_truncated_or_replaced_file_is_reread_with_nothing_doubled(format, tmp_path):
    reading = read(sample(format).save(tmp_path))
    shorter = format()
    shorter.person("Start over.")
    shorter.save(tmp_path)
    assert reading.catch_up().typed == ["Start over."]

    sample(format).save(tmp_path, "copy").replace(reading.path)
    assert list(reading.catch_up().entries) == list(read(reading.path).entries)


@each_format
def test_a_cursor_from_another_version_starts_the_file_over(format, tmp_path):
    reading = read(sample(format).save(tmp_path))
    reading.cursor = b"\xc1 of some other shape"
    assert (reading.catch_up().typed, reading.restarts) == (TYPED, 1)


@pytest.mark.parametrize("format", [ClaudeCode, Pi])
def test_a_rewind_drops_what_was_abandoned_even_across_a_compaction(format, tmp_path):
    transcript = format()
    transcript.person("Add a cache.")
    transcript.say("Which kind?")
    fork = transcript.leaf
    transcript.person("Redis.")
    transcript.compact("Redis was chosen.")
    transcript.say("Installing Redis.")
    transcript.leaf = fork
    transcript.person("In memory.")
    assert read(transcript.save(tmp_path)).texts() == ["Add a cache.", "Which kind?", "In memory."]


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        (b"Dear diary,\ntoday I fixed a bug.\n", "not a transcript"),
        (b'{"name": "shop", "version": "1.0.0"}\n', "not a transcript"),
        (b'{"info": {"title": "Shop API"}, "paths": {}}', "not a transcript"),
        (bytes(range(256)) * 40, "not a transcript"),
        (b"", "no conversation yet"),
        (b'{"info": {"id": "trial"}, "messages": [{"info"', "cut short"),
        (b"SQLite format 3\0" + b"\1" * 200, "cannot be read as OpenCode's database"),
        (gzip.compress(sample(Pi).data, mtime=0), "compressed"),
        (sample(Pi).data.decode().encode("utf-16"), "save it as UTF-8"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_transcript_gets_one_sentence(data, sentence, tmp_path):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(MemdError, match=sentence):
        read(tmp_path / "file")


def test_a_missing_file_a_folder_and_a_pipe_each_get_one_sentence(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(NotFound, match="does not exist"):
        read(tmp_path / "missing")
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(MemdError, match="not a transcript"):
            read(path)


ODD_VALUES = [None, True, -1, 2**70, 1e300, "", "user", "text", "</x>", [], [None], [[]], {}, {"type": []}]


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@each_format
def test_no_damage_to_a_field_makes_a_reader_crash_or_yield_what_cannot_be_stored(format, tmp_path):
    dice = random.Random(format.__name__)
    for _ in range(int(os.environ.get("MEMD_FUZZ_ROUNDS", 250))):
        transcript = sample(format)
        for holder, key in dice.sample([place for row in transcript.rows for place in places_in(row)], 6):
            holder[key] = json.loads(json.dumps(dice.choice(ODD_VALUES)))
        try:
            reading = read(transcript.save(tmp_path))
        except MemdError:
            continue
        assert (
            msgspec.msgpack.decode(msgspec.msgpack.encode(reading.records), type=list[Record])
            == reading.records
        )
        assert reading.conversation.meter.used >= 0
        assert reading.catch_up().restarts == 0


@corpus.each_file()
def test_a_real_transcript_keeps_its_results_with_their_calls_and_reports_usage(packed, tmp_path):
    reading = read(corpus.unpack(packed, tmp_path))
    conversation = reading.conversation
    calls = {entry.call for entry in conversation.entries if entry.kind is Kind.CALL}

    assert (reading.header.host, reading.broken) == (packed.parent.name, 0)
    assert all(entry.call in calls for entry in conversation.entries if entry.kind is Kind.RESULT)
    assert len(conversation.entries) > 0.95 * sum(len(record.entries) for record in reading.records)
    assert 10_000 < conversation.meter.peak < 1_100_000
