"""Putting the lasting facts of a hand-over into project memory."""

from memd.core.conversation.spans import span_ref
from memd.core.handover.handover import Handover
from memd.core.memory.project_lines import ProjectLine, restates, session_tag
from memd.core.summary.withdrawals import Withdrawals
from memd.daemon.sessions.session import Session
from memd.store.projects import Project

_MOST_LINES = 40  # Of a model's. Beyond that, the oldest go.
_LONGEST_FACT = 1_000


def keep_lasting_facts(project: Project, session: Session, handover: Handover) -> None:
    """A fact replaces a model's earlier one on its subject. One that the person has overruled stays out."""
    state, inputs = session.state, session.inputs
    if inputs.conversation.ledger.dialogue.untrusted:
        return
    spans = [span for span in inputs.conversation.spans() if span.start < handover.seen]
    first = next((span.number for span in spans if span.stop > handover.since), len(spans))
    told = "-".join(dict.fromkeys([span_ref(first), span_ref(len(spans))]))
    tags = [session_tag(id) for id in (state.id, state.parent) if id]
    withdrawals = Withdrawals(inputs.overlay)
    facts = [
        ProjectLine.saved(fact, project.files_in(fact), tags, source=f"{state.short_id}:{told}")
        for fact in handover.lasting
        if len(fact) <= _LONGEST_FACT and not withdrawals.repeats_withdrawn(fact)
    ]
    held = project.memory.lines()
    earlier = [line for line in held if line.source and line.untouched]
    overruled = [line for line in project.learned.lines() if line not in earlier]
    others = [line for line in held if line not in earlier]
    facts = [
        fact
        for fact in facts
        if not any(restates(fact.text, line.text) for line in (*overruled, *others))
        if fact.text not in {line.text for line in earlier}
    ]
    again = set(handover.lasting)
    kept = [
        line for line in earlier if line.text in again or not any(restates(f.text, line.text) for f in facts)
    ]
    kept = kept[max(len(kept) + len(facts) - _MOST_LINES, 0) :]
    if facts:
        project.learn(facts, replaced=set(earlier) - set(kept))
