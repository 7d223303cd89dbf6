"""Sentences that may be rules, though they are in no form that is known.

They are never listed as rules. They decide which of the person's old words a compaction keeps when not
all fit, and there a wrong guess costs only a line. So this asks for no grammar, only for telling words.
"""

from heapq import nlargest
from typing import NamedTuple

from memd.core.extract.rules.finding import ENOUGH, plain, strength, typed_statements
from memd.core.extract.rules.reversals import relents
from memd.core.text.phrases import Phrases

_LEAST = 0.25
_PER_KIND = 0.15
_RELENTING = 0.4  # Enough to outlast most of the rules that it could lift.
_MOST_WEIGHED = 60
_MOST_LEADS = 3

_KINDS = (
    # Denial.
    Phrases(r"""
        no | not | \w+n't | dont | cant | cannot | wont | never | no(thing|body|where|ne) | without | less
        [不别勿禁没无]"""),
    # Reach.
    Phrases(r"""
        only | all | any\w* | every\w* | each | always | ever | whole | here | keeps? | stay\w* | remain\w*
        [只都仅每] | 所有 | 任何 | 一律 | 默认 | 平时"""),
    # Need, or a limit.
    Phrases(r"""
        must | ha(s|ve) to | needs? | depends? | rel(y|ies) | allowed | matters? | limit\w* | max\w* | target
        remember | fyi | note | careful | rather | prefer\w* | please | pls | plz
        [得须] | 最[多少好] | 限 | 注意 | 记 | 希望 | [不连用改动]了"""),
    # Waiting for someone.
    Phrases(r"""
        until | till | unless | before | first | confirm\w* | approv\w+ | ask | sign\w*.off | (tell|let) me
        等 | 之前 | 确认 | 通知 | 同意 | 先 | 问我"""),
    # Whose things are, and how things stand.
    Phrases(r"""
        we | our | my | team | customers? | own(s|ed|er) | belongs? | reserved | shared | generated | prod\w*
        [我咱]们 | 客户 | 线上 | 生产 | 服务器 | 环境 | 生成 | 负责"""),
    # A cause, or a consequence.
    Phrases("so | because | since | otherwise | or else | will | 所以 | 因为 | 否则 | 不然 | 会"),
)
_OF_THE_MOMENT = Phrases(r"""
    [?？]\W*$ | ^\W*(why|how|what|can you|could you|let's|now|yes|ok|okay|it|that)
    was | were | did(n't)? | seems? | looks | i think | maybe | i (don't )?(see|get|know|understand)
    为什么 | 怎么 | 一下 | 看看 | 刚才 | 昨天 | 好像
""")


class Lead(NamedTuple):
    weight: float
    text: str


def find_leads(text: str) -> list[Lead]:
    """The few sentences of a message, in order, that are likeliest to be a missed rule or to lift one."""
    said = typed_statements(text)[:_MOST_WEIGHED]
    others = [sentence for sentence in said if strength(sentence) < ENOUGH]
    if len(said) == 2 and len(others) == 1:
        return [Lead(ENOUGH, others[0])]  # All that goes with a rule is likely its reason.
    leads = [Lead(_weight(sentence), sentence) for sentence in others]
    best = nlargest(_MOST_LEADS, leads)
    return [lead for lead in leads if lead in best and lead.weight >= _LEAST]


def _weight(sentence: str) -> float:
    words = plain(sentence)
    kinds = sum(bool(kind.found_in(words)) for kind in _KINDS) - bool(_OF_THE_MOMENT.found_in(words))
    # A long sentence has more telling words by chance, and takes the room of several short ones.
    weight = strength(sentence) + _PER_KIND * min(kinds, 3) - len(words.encode()) / 1_000
    return weight + _RELENTING * relents(sentence)
