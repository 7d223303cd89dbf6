"""How well a text matches what a compaction was asked to focus on."""

import re

_WORD = re.compile(r"[a-z0-9_][a-z0-9_./-]+[a-z0-9_]|[^\W\x00-\u2e7f]+|[^\W\x00-\x7f]{3,}|\b[a-z0-9]{2}\b")
_MOST_TERMS = 24
_COMMON = frozenset(
    [
        "the",
        "and",
        "for",
        "with",
        "about",
        "focus",
        "keep",
        "only",
        "that",
        "this",
        "what",
        "all",
        "any",
        "our",
        "its",
        "from",
        "into",
        "please",
        "details",
        "detail",
        "everything",
        "especially",
        "remember",
        "preserve",
        "related",
        "work",
        "on",
        "in",
        "of",
        "to",
        "we",
        "is",
        "it",
        "at",
        "be",
        "do",
        "an",
        "or",
        "as",
        "by",
    ]
)
_COMMON_CHINESE = re.compile("重点|保留|关注|聚焦|相关|有关|关于|内容|细节|部分|[请只的和与]")


class Focus:
    def __init__(self, text: str) -> None:
        terms: list[str] = []
        for word in _WORD.findall(_COMMON_CHINESE.sub(" ", text.lower())):
            if word[0] > "\u2e7f":  # Written without spaces, so pairs of characters stand for words.
                terms += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
            elif word not in _COMMON:
                terms.append(re.sub(r"(?<=\w{4})(?:ing|ed|es|s)$", "", word))
        self.terms = list(dict.fromkeys(terms))[:_MOST_TERMS]

    def __call__(self, text: str) -> float:
        """The worth that a text gains: nothing without a match, and up to 1.4."""
        if not self.terms:
            return 0.0
        lower = text.lower()
        found = sum(term in lower for term in self.terms)
        return 0.5 + 0.9 * min(found / min(len(self.terms), 3), 1.0) if found else 0.0
