import random

import pytest

from memd.core.errors import MemdError
from memd.core.memory.facts import Fact, Overlay, Section
from memd.store import memory_file
from memd.store.memory_file import MemoryFile
from memd.store.revisions import Revisions

RULE, FILE, CHINESE = "“Never round before tax.” [s1]", "src/basket.py: total", "税率表按州存放在数据库里"
NOTE = "The staging database is shared"


class Desk:
    """A memory file, and a daemon's part in keeping it."""

    def __init__(self, folder):
        self.folder = folder
        self.facts = {"rule": RULE, "file": FILE, "finding": CHINESE, "a": "alpha", "b": "beta"}
        self.restart()
        self.update()

    def restart(self):
        self.file = MemoryFile(self.folder)

    def update(self, **facts):
        self.facts |= facts
        self.file.read_edits()
        self.file.write(self.shown())
        return self.file.read()

    def shown(self):
        overlay = self.file.overlay
        texts = self.facts | {key: change.now for key, change in overlay.replaced.items()}
        facts = [Fact(key, Section.FILES, text) for key, text in texts.items() if key not in overlay.hidden]
        return facts + [Fact(note, Section.NOTES, note) for note in overlay.notes]

    @property
    def lines(self):
        return [fact.text for fact in self.shown()]

    def save(self, text, encoding="utf-8"):
        """As most editors do, by renaming a new file over the old."""
        (new := self.folder / "new").write_bytes(text.encode(encoding))
        new.replace(self.file.path)
        return self.update()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def edited(text):
    return text.replace(f"- {FILE}\n", "").replace("before tax", "before VAT") + f"- {NOTE}\n"


EDITED = [RULE.replace("tax", "VAT"), CHINESE, "alpha", "beta", NOTE]
MANGLINGS = {
    "plain": (str, "utf-8"),
    "CRLF": (lambda text: text.replace("\n", "\r\n"), "utf-8"),
    "byte-order mark": (str, "utf-8-sig"),
    "UTF-16": (str, "utf-16"),
    "no title": (lambda text: text.partition("\n")[2], "utf-8-sig"),
    "no heading": (lambda text: text.replace("## Files\n", ""), "utf-8"),
    "no marker": (lambda text: text[text.index("##") :], "utf-8"),
    "half a marker": (lambda text: text.replace("-->", ""), "utf-8"),
    "no last newline": (str.rstrip, "utf-8"),
    "reformatted": (lambda text: text.replace("\n- ", "  \n\n* ").replace(" round ", " round\n  "), "utf-8"),
}


@pytest.mark.parametrize(("mangle", "encoding"), MANGLINGS.values(), ids=MANGLINGS)
def test_edits_are_read_whatever_an_editor_does_to_the_file(desk, mangle, encoding):
    desk.update(c="gamma", d="delta")
    desk.save(mangle(edited(desk.update())), encoding)
    assert sorted(desk.lines) == sorted([*EDITED, "gamma", "delta"])
    assert list(desk.file.overlay.replaced) == ["rule"]


@pytest.mark.parametrize(("mangle", "encoding"), MANGLINGS.values(), ids=MANGLINGS)
def test_reformatting_alone_is_no_edit(desk, mangle, encoding):
    desk.save(mangle(desk.update()), encoding)
    assert desk.file.overlay == Overlay()


def test_a_changed_chinese_line_keeps_its_place(desk):
    desk.save(desk.update().replace("按州", "按省"))
    assert desk.lines[2] == CHINESE.replace("州", "省")


@pytest.mark.parametrize("start", [0, 100], ids=["with its marker", "without"])
def test_a_stale_buffer_deletes_nothing_newer(desk, start):
    buffer = desk.update(c="gamma")
    desk.save(desk.update(new="a later finding", a="alpha, updated") + "- another note\n")
    desk.restart()
    desk.save(edited(buffer[buffer.index("##") :] if start else buffer))
    expected = {*EDITED, "gamma", "a later finding", "another note", "alpha, updated"} - {"alpha"}
    assert set(desk.lines) == expected


def test_a_stale_buffer_brings_back_no_deleted_line(desk):
    buffer = desk.update()
    desk.save(edited(buffer))
    assert NOTE in desk.save(buffer)
    desk.save(buffer + "- another note\n")
    assert desk.lines == [*EDITED, "another note"]


def test_a_buffer_that_is_saved_again_can_take_its_edits_back(desk):
    buffer = desk.update()
    desk.save(edited(buffer) + "- a passing thought\n")
    desk.save(buffer + f"- {NOTE}\n")
    assert desk.file.overlay == Overlay(notes=(NOTE,))


@pytest.mark.parametrize("first", [NOTE[:14], NOTE.replace("database", "databse")])
def test_a_note_that_is_finished_or_corrected_is_one_note(desk, first):
    buffer = desk.update()
    desk.save(f"{buffer}- {first}\n")
    desk.save(f"{buffer}- {NOTE}\n")
    assert desk.file.overlay.notes == (NOTE,)


def test_two_buffers_of_one_revision_both_keep_their_notes(desk):
    buffer, notes = desk.update(), ("Use port 1", "Use port 12", "Use port 13")
    for note in notes:
        desk.save(f"{buffer}- {note}\n")
    assert desk.file.overlay.notes == notes


def test_a_note_can_be_added_deleted_and_added_again(desk):
    for _ in range(2):
        assert NOTE in desk.save(desk.update() + f"- {NOTE}\n")
        assert NOTE not in desk.save(desk.update().replace(f"- {NOTE}\n", ""))


def test_a_deleted_line_that_is_typed_again_is_memds_own_again(desk):
    desk.save(desk.update().replace(f"- {FILE}\n", ""))
    desk.save(desk.update() + f"- {FILE}\n")
    assert desk.file.overlay == Overlay()


@pytest.mark.parametrize("text", ["", "\n", "# Session memory\n", "- alpha\n"])
def test_an_emptied_file_deletes_nothing(desk, text):
    whole = desk.save(edited(desk.update()))
    assert desk.save(text) == whole


def test_a_file_written_from_scratch_adds_its_lines(desk):
    desk.save(NOTE)
    assert desk.file.overlay == Overlay(notes=(NOTE,))


def test_a_save_that_lands_just_before_an_update_is_found(desk):
    desk.file.read_edits()
    desk.file.path.write_text(edited(desk.file.read()))
    desk.file.write(desk.shown())
    assert desk.file.read_edits()
    assert desk.lines == EDITED


def test_a_slow_save_is_not_a_deletion_and_is_read_when_it_ends(desk):
    text = desk.update() + f"- {NOTE}\n"
    with desk.file.path.open("w") as editor:
        print(text[: text.index("basket")], end="", file=editor, flush=True)
        desk.update()
        editor.write(text[text.index("basket") :])
    desk.update()
    assert desk.file.overlay == Overlay(notes=(NOTE,))


def test_a_prompt_edit_of_the_same_size_is_noticed(desk):
    for old, new in zip("012345678", "123456789", strict=True):
        desk.file.path.write_text(desk.update(count="count 0").replace(f"count {old}", f"count {new}"))
        assert f"count {new}" in desk.update()


@pytest.mark.parametrize("data", [b"caf\xe9", b"a\0b", b"x" * (memory_file.MAX_BYTES + 1)], ids=len)
def test_a_file_that_cannot_be_read_is_named_and_left(desk, data):
    desk.file.path.write_bytes(data)
    with pytest.raises(MemdError, match=r"MEMORY\.md"):
        desk.update()
    assert desk.file.path.read_bytes() == data


def test_a_secret_typed_into_the_file_stays_in_none(desk):
    desk.save(desk.update() + "- DB_PASSWORD=" + "q7Lm2xv9Rt\n")
    assert desk.lines[-1] == "DB_PASSWORD=[secret]"
    assert not any(b"q7Lm2xv9Rt" in path.read_bytes() for path in desk.folder.iterdir())


def test_edits_outlive_the_deletion_of_the_folder(desk):
    desk.save(edited(desk.update()))
    for path in desk.folder.iterdir():
        path.unlink()
    desk.save(desk.update().replace("- beta\n", ""))
    desk.restart()
    assert desk.lines == [line for line in EDITED if line != "beta"]


def test_a_buffer_older_than_the_log_only_adds(desk):
    buffer = desk.update()
    desk.save(buffer.replace("- beta\n", ""))
    desk.update()
    (desk.folder / ".revisions").unlink()
    desk.restart()
    desk.update(new="a later finding")
    desk.save(buffer.replace("- alpha\n", "") + f"- {NOTE}\n")
    assert desk.lines == [RULE, FILE, CHINESE, "alpha", "a later finding", NOTE]


def test_the_log_stays_small_and_keeps_the_recent_revisions(tmp_path):
    path, history = tmp_path / "log", {}
    for number in range(600):
        if number % 97 == 0:
            log = Revisions(path, max_bytes=8_000)
            with path.open("ab") as file:
                file.write(b'\n["torn')
        lines = {f"k{key}": f"line {key}" for key in range(number, number + 30)}
        history[log.record(lines)] = lines
        assert path.stat().st_size <= 8_000
    assert all(log.find(name) == [history[name]] for name in list(history)[-40:])
    assert log.find(next(iter(history))) == []


@pytest.mark.parametrize("seed", range(40))
def test_no_edit_is_lost_among_updates_restarts_and_stale_buffers(desk, seed):
    """Three editors hold buffers. None edits a line that another has already deleted or changed."""
    chance = random.Random(seed)
    buffers, present, absent = {}, set(desk.lines), set()

    def new_line():
        present.add(line := " ".join(f"w{chance.randrange(10**9)}" for _ in range(4)))
        return line

    def edit(editor):
        if editor not in buffers:
            buffers[editor] = desk.file.read().splitlines(), set(desk.file.read().splitlines())
        rows, opened = buffers[editor]
        # A buffer that takes back its only edit looks like one that was never edited.
        free = [row for row in rows if row[2:] in present and opened ^ set(rows) != {row}]
        if free and chance.random() < 0.6:
            row = chance.choice(free)
            present.remove(row[2:])
            absent.add(row[2:])
            changed = [f"{row} {chance.randrange(10**9)}"] * chance.randrange(2)
            present.update(line[2:] for line in changed)
            rows[rows.index(row) : rows.index(row) + 1] = changed
        else:
            rows.insert(chance.randint(2, len(rows)), f"- {new_line()}")
        desk.save(chance.choice(["\n", "\r\n"]).join([*rows, ""]), chance.choice(["utf-8", "utf-8-sig"]))

    for step in range(50):
        action, editor = chance.random(), chance.randrange(3)
        if action < 0.5:
            edit(editor)
        elif action < 0.7:
            desk.update(**{f"k{step}": new_line()})
        elif action < 0.9:
            buffers.pop(editor, None)
        else:
            desk.restart()
        assert present <= set(desk.lines), step
        assert absent.isdisjoint(desk.lines), step
