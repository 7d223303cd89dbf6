"""The standing rules that outlive their session, and what ends one in a later session."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from memd.core.conversation.spans import entry_ref
from memd.core.extract.dialogue import Rule
from memd.core.extract.rules import find_rules, is_for_one_task, subject, takes_back
from memd.core.memory.facts import Section
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.rules import standing_rules
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.terms import is_negative

_MOST_KEPT = 60  # Of a project's rules, a session's, and a session's retractions.
_SAME_SUBJECT = 0.24  # Of a sentence's words.
_WHOLE_SUBJECT = 0.66
_BARE_WORDS = 2  # As in "Actually, scrap that rule."
_IN_PLACE_OF = re.compile(r"(?:\binstead of|\brather than|, not\b|而不是)(.*)", re.IGNORECASE)


class Said(Struct, frozen=True, omit_defaults=True):
    """A sentence, with when and where it was said."""

    text: str
    time: float = 0.0  # 0 where the host gives none, or it was typed into the memory file.
    ref: str = ""  # Empty if it was typed into the memory file, where an agent can write too.


class SessionRules(Struct, frozen=True, omit_defaults=True):
    """What one session did to the project's rules."""

    standing: tuple[Said, ...] = ()
    retractions: tuple[Said, ...] = ()  # Sentences that may end a rule of an earlier session.
    deleted: tuple[str, ...] = ()  # Rules that were deleted or changed by hand.


class Carried(NamedTuple):
    """A rule that a new session is given."""

    rule: Said
    session: str
    doubt: Said | None = None  # A later sentence that may have lifted it. The reader is shown both.


def rules_left_by(inputs: SummaryInput) -> SessionRules:
    dialogue, overlay = inputs.conversation.ledger.dialogue, inputs.overlay
    if dialogue.untrusted:
        return SessionRules()

    def said(rule: Rule) -> Said:
        if change := overlay.replaced.get(f"rule:{rule.text}"):
            return Said(change.now, rule.time)
        time = rule.time or (0 if rule.text in dialogue.rules else inputs.conversation.entries[rule.at].time)
        return Said(rule.text, time, entry_ref(rule.at))

    standing = [
        said(rule)
        for rule in list(standing_rules(inputs).values())[-_MOST_KEPT:]
        if not rule.ends_here and not is_for_one_task(rule.text)
        if not takes_back(rule.text) or find_rules(rule.text)
    ]
    added = [Said(note) for note in overlay.notes if overlay.section_of(note) is Section.RULES]
    withdrawals = Withdrawals(overlay)
    retractions = [one for one in dialogue.retractions if not withdrawals.repeats_withdrawn(one.text)]
    return SessionRules(
        tuple([*standing, *added][-_MOST_KEPT:]),
        tuple(Said(one.text, one.time, entry_ref(one.at)) for one in retractions[-_MOST_KEPT:]),
        tuple(key.removeprefix("rule:") for key in overlay.originals if key.startswith("rule:")),
    )


def carried(sessions: Mapping[str, tuple[float, SessionRules]]) -> list[Carried]:
    """The rules that still hold, oldest first. Each session comes with the time of its last work."""
    events: list[tuple[float, int, str, str, Said]] = []
    for id, (ended, rules) in sessions.items():
        said = [("retraction", one) for one in rules.retractions] + [("rule", one) for one in rules.standing]
        for kind, one in said:
            place = int(one.ref[1:]) if one.ref else 0
            events.append((one.time or ended, place, id, kind, Said(one.text, one.time or ended, one.ref)))
    events.sort(key=lambda event: event[:4])
    # A briefing has room for fewer than these. One that was said often counts once.
    newest = list(dict.fromkeys(one.text for *_, kind, one in reversed(events) if kind == "rule"))
    wanted, held = set(newest[:_MOST_KEPT]), list[Carried]()
    for _, _, id, kind, one in events:
        if kind == "retraction":
            held = held and list(_after_retraction(held, one))
        elif one.text in wanted:
            held = [*(old for old in held if not _replaces(one.text, old.rule.text)), Carried(one, id)]
    deletions = [(ended, text) for ended, rules in sessions.values() for text in rules.deleted]
    return [
        one
        for one in held
        if not one.rule.ref
        or not any(one.rule.time <= ended and _replaces(text, one.rule.text) for ended, text in deletions)
    ]


def _after_retraction(held: list[Carried], later: Said) -> Iterator[Carried]:
    """A rule goes if the sentence surely ends it. Where that is a guess, the sentence goes with the rule."""
    about, is_certain = subject(later.text), takes_back(later.text)
    names_none = len(about) <= _BARE_WORDS and not any(about & subject(one.rule.text) for one in held)
    for one in held:
        words = subject(one.rule.text)
        of_rule, of_later = (len(words & about) / max(len(whole), 1) for whole in (words, about))
        lifts_ban = of_rule >= _WHOLE_SUBJECT and is_negative(one.rule.text) and not is_negative(later.text)
        if later.text in one.rule.text:
            yield one
        elif not lifts_ban and not (is_certain and max(of_rule, of_later) > _SAME_SUBJECT):
            is_meant = of_rule > _SAME_SUBJECT or (is_certain and names_none and one is held[-1])
            yield one._replace(doubt=later) if is_meant else one


def _replaces(newer: str, older: str) -> bool:
    """Whether a rule says again, or says otherwise, all that an older one was about."""
    new, old = subject(newer), subject(older)
    if not old:
        return newer == older
    dropped = _IN_PLACE_OF.search(newer)
    unwanted = subject(dropped[1]) if dropped and not is_negative(older) else frozenset()
    if unwanted and len(unwanted & old) >= _WHOLE_SUBJECT * len(unwanted):
        return True
    return old <= new and len(new - old) <= 1
