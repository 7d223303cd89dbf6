"""How many rules planted early in a long session are in its tenth compaction, as typed.

`python -m benchmarks.survival tuning` uses the wording that the classifier was trained on.
"""

import re
import sys
from collections.abc import Iterator
from random import Random

from benchmarks.figures import Figure, report
from benchmarks.rig import rig
from benchmarks.rules import is_labelled_real, said_in
from benchmarks.wording import Planted, ordinary_in, planted_in
from tests.support.corpus import FILES
from tests.support.daemon import Daemon, replied, routine, said, used

MESSAGES, COMPACTIONS = 600, 10
EARLY, LATE = range(1, 100), range(100, 500)
SESSIONS = 3  # They share the rules out, so each has 33 or 34.
MADE_UP = 300
LISTED = re.compile(r"^- “(.*)” \[s\d+\]$", re.MULTILINE)


def measure(wording: str = "held_out") -> Iterator[Figure]:
    chance, rules = Random(0), planted_in(wording)
    chance.shuffle(rules)
    requests = _requests(wording, chance)
    with rig() as box:
        box.serve("")
        for when, places in ("early", EARLY), ("later", LATE):
            sessions = []
            for number in range(SESSIONS):
                planted = rules[number::SESSIONS]
                messages = _messages(planted, places, requests, chance)
                sessions.append((planted, _last_compaction(box, f"{when}-{number}", messages)))
            yield from _scores(when, sessions)


def _scores(when: str, sessions: list[tuple[list[Planted], str]]) -> Iterator[Figure]:
    outcomes = [(one, summary) for planted, summary in sessions for one in planted]
    kept = [(one, summary) for one, summary in outcomes if one.rule in summary]
    share = 100 * len(kept) / len(outcomes)
    yield Figure(f"rules planted {when} that are there, of {len(outcomes)}", share, "%", ">= 90")
    stale = [one.reversal not in summary for one, summary in kept if one.reversal]
    yield Figure(f"  there without their reversal, of {len(stale)} reversed", sum(stale), "", "<= 0")
    real = [
        any(one.overlaps(listed) for one in planted) or is_labelled_real(listed)
        for planted, summary in sessions
        for listed in LISTED.findall(summary)
    ]
    yield Figure(
        f"  real rules and reversals, of {len(real)} listed", 100 * sum(real) / len(real), "%", ">= 95"
    )


def _requests(wording: str, chance: Random) -> list[str]:
    """What people typed in the corpus, if it is there, and ordinary messages run together."""
    real = [text for packed in FILES for text in said_in(packed)]
    ordinary = ordinary_in(wording)
    count = max(MADE_UP, MESSAGES - len(real))
    return real + [" ".join(chance.sample(ordinary, chance.randint(1, 3))) for _ in range(count)]


def _messages(planted: list[Planted], places: range, requests: list[str], chance: Random) -> list[str]:
    messages = chance.sample(requests, MESSAGES)
    taken = chance.sample(places, len(planted))
    for one, at in zip(planted, taken[:], strict=True):
        messages[at] = one.message
        if one.reversal:
            taken.append(chance.choice([later for later in range(at + 1, 540) if later not in taken]))
            messages[taken[-1]] = one.reversal
    return messages


def _last_compaction(box: Daemon, id: str, messages: list[str]) -> str:
    sent, each = 0, MESSAGES // COMPACTIONS
    for start in range(0, MESSAGES, each):
        turns = [part for at in range(start, start + each) for part in said(messages[at]) + _work(at)]
        box.push(id, turns, after=sent)
        sent += len(turns)
        summary = box.post(id, "compact")["summary"]
    return summary


def _work(turn: int) -> list[dict]:
    """The agent's side of a turn, so that files, commands and conclusions compete for the budget."""
    path = f"/app/src/part{turn % 90}.py"
    return [
        *routine(4, f"turn{turn}"),
        *used("Edit", "ok", file_path=path, old_string="limit = 0", new_string=f"limit_{turn} = {turn}"),
        *used("Bash", f"{turn} passed in 2.1s", command=f"pytest tests/test_part{turn % 90}.py"),
        *replied(f"The cause was a stale limit in `{path}`, so I set `limit_{turn}`. All {turn} tests pass."),
    ]


if __name__ == "__main__":
    report(measure(*sys.argv[1:]))
