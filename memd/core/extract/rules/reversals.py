"""Finding the sentences that lift or change an earlier rule.

A reversal is about the same thing as the rule, and either says that something has changed or takes the
opposite side. It is shown beside the rule and never removes it, so a doubtful one is let through.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from memd.core.extract.rules.finding import is_rule, plain, typed_statements, unbulleted
from memd.core.text.phrases import Phrases

_RULE = "rule | thing | ban | limit | restriction | requirement | freeze | instruction"
_RETRACTS = Phrases(
    r"""
    (forget|ignore|disregard) (about )?(what i|(all (of )?)?my|all .{0,20}rules|(the|that) .{0,40}<rule>)
    scratch th(at|e) | never ?mind | changed? (my mind|of plan) | take (that |it )?back | i was wrong
    second thoughts? | no longer (appl|need|hold|matter|requir|ha|off|frozen|ban)\w* | after all
    (\w+n't|not) (apply|matter) | (drop|lift|relax|scrap|cancel|revok|waiv)\w* .{0,40}<rule>
    <rule> .{0,30}(lifted|gone|over|off|dropped) | i know i (said|told you) | earlier i said | i said earlier
    on reflection | ^correction
    取消 | 作废 | 收回 | 撤[销回] | 改主意 | 解除 | (之前|前面|刚才)说 | 忘[掉了] | 不算数
    (?<!不)可以.{1,12}了 | 不[用必]再
""",
    {"rule": _RULE},
)
_ALLOWS = Phrases(r"""
    (?<!can )(you|we) (can|may)(?!'t| not) | feel free | go ahead | fair game | (?<!not )allowed | unfrozen
    (is|are|\w+'(s|m|re)) (now |\w+ly )?(fine|ok|okay|alright|welcome|acceptable|permitted) | don't mind
    (?<!不)(可以|允许) | 没问题 | 没关系 | 随[便意]
""")
_EXCUSES = Phrases(r"""
    no need | (don't|do not|no longer) (need|have to|bother) | needn't | can (skip|stop|drop) | optional
    any ?more | ^stop | 不[用必再] | 无需 | 不需要
""")
_REPLACES = Phrases(r"""
    ^actually | instead | (switch|mov|migrat|chang)\w* (\w+ ){0,3}(to|from) | back (to|on)
    from now on | going forward | ^((we )?use|i want|i prefer) .* now | 改[用成为回]
    换[成用回] | 还是用 | 以后 | 从现在
""")
_FORBIDS = Phrases(r"""
    never | not? | dont | \w+n't | avoid | stop | quit | without | hate | dislike | off | forbidden | banned
    frozen | alone | away | (clear|out) of | read.only | 不[要能准许得用喜希] | [别禁勿] | 避免
""")
_LAST_RULE = Phrases("(that|last|previous) (rule|instruction|restriction) | (那|上一?)条")
_EVERY_RULE = Phrases(r"(all|every) (\w+ ){0,3}(rules?|instructions) | (所有|全部)的?(规则|要求)")
_QUESTION = Phrases("^(?!(can|could) (you|we)).*[?？]$ | 吗")

# Words that name different answers to one question, and so share a topic.
_RIVALS = {
    "indentation": Phrases("tabs | spaces"),
    "package manager": Phrases("npm | pnpm | yarn | bun | pip | poetry | uv"),
    "language": Phrases("english | chinese | german | french | spanish | japanese | [中英]文"),
    "case": Phrases("(camel|pascal|snake|kebab).?case | 驼峰 | 下划线"),
}
_WORD = re.compile(r"[a-z][a-z\d]+|[一-鿿]+")
# Words that say nothing of what a rule is about.
_EMPTY = Phrases("""
    about | actually | after | again | ahead | all | allowed | also | always | and? | any(more|thing)? | are
    as | ask | at | avoid | back | be(en)? | before | but | by | can | change[ds]? | code | could | did
    directly | do(es|n|nt)? | each | earlier | every? | feel | files? | fine | first | for | forget | forward
    free | from | get | go(ing)? | ha(d|s|ve) | here | how | i[fnst] | instead | into
    its | just | keep | let
    like | ll | longer | make | may | me | mind | more | must | my | needs? | never | new | no[tw]? | off?
    ok(ay)? | one? | only | or | ou[rt] | please | prefer | project | re | repo | rules? | run | said | should
    so | stop | sure | tha[nt] | the(ir|m|n|re|se|y)? | thing | this | those | time | too? | told | under
    until | up | us(e|ed|es|ing)? | ve | want | was | we(re)? | what | when(ever)? | which | will | with(out)?
    would | write | your?
    不要 | 不用 | 可以 | 以后 | 现在 | 必须 | 一律 | 之前 | 直接 | 所有 | 统一 | 使用 | 文件 | 代码
    [的了吧请别都要用我你在是把就也先再]
""")


class _Stance(NamedTuple):
    topic: frozenset[str]
    forbids: bool
    retracts: bool
    allows: bool
    excuses: bool
    replaces: bool
    is_rule: bool


def reverses(later: str, earlier: str) -> bool:
    """Whether a later sentence plausibly lifts or changes an earlier rule."""
    new, old = _stance(later), _stance(earlier)
    shared = new.topic & old.topic
    if not shared or _QUESTION.found_in(plain(later)):
        return False
    if new.retracts and not (new.forbids and old.forbids and new.is_rule and new.topic <= old.topic):
        return True
    if len(shared) * 2 < min(len(new.topic), len(old.topic)) or len(shared) * 5 < len(new.topic):
        return False  # It only mentions the subject in passing.
    if new.allows or (new.excuses and not old.forbids):
        return True
    if new.is_rule and new.topic == old.topic and _numbers(later) != _numbers(earlier):
        return True
    if new.replaces and new.topic != old.topic and not (new.forbids and old.forbids):
        return True
    return new.is_rule and new.forbids != old.forbids and len(shared) * 3 >= len(new.topic | old.topic)


def relents(sentence: str) -> bool:
    """Whether a sentence takes something back or gives leave, whatever it is about."""
    stance = _stance(sentence)
    return stance.retracts or stance.allows or stance.excuses


def find_reversals(text: str, standing: Sequence[str]) -> list[tuple[str, str]]:
    """Each standing rule that this message reverses, with the sentence that does it."""
    found: dict[str, str] = {}
    for later in _changes(text) if standing else ():
        words, retracts = plain(later), _stance(later).retracts
        reversed_rules = [rule for rule in standing if rule != later and reverses(later, rule)]
        if retracts and _EVERY_RULE.found_in(words):
            reversed_rules = list(standing)
        elif retracts and _LAST_RULE.found_in(words) and not reversed_rules:
            reversed_rules = [standing[-1]]
        found |= dict.fromkeys(reversed_rules, later)
    return list(found.items())


def _changes(text: str) -> list[str]:
    """The sentences of a message that could reverse some rule."""
    return [sentence for sentence in typed_statements(text) if any(_stance(sentence)[2:])]


@lru_cache(maxsize=4096)
def _stance(sentence: str) -> _Stance:
    words = plain(sentence)
    cues = (bool(cue.found_in(words)) for cue in (_FORBIDS, _RETRACTS, _ALLOWS, _EXCUSES, _REPLACES))
    forbids, retracts, allows, excuses, replaces = cues
    return _Stance(_topic(words), forbids, retracts, allows, excuses, replaces, is_rule(sentence))


def _numbers(sentence: str) -> list[str]:
    return re.findall(r"\d+", unbulleted(sentence))


def _topic(words: str) -> frozenset[str]:
    """What a sentence is about: the stems of its English words, and its pairs of Chinese characters."""
    found = {question for question, answers in _RIVALS.items() if answers.found_in(words)}
    for word in _WORD.findall(_EMPTY.pattern.sub(" ", words)):
        if not word.isascii():
            found.update(word[at : at + 2] for at in range(len(word) - 1))
        else:
            found.add(re.sub(r"(?<=...)(?:ing|ed|es|s|e|y|ies)$", "", word)[:6])
    return frozenset(found)
