"""The marks by which pasted text gives itself away."""

import re

from memd.core.phrases import Phrases

# The openings of lines, after their indent.
LOG = Phrases(r"""
    [$❯➜⏺⎿✔✓✗✘×⚠│┃╭╰├└^] | PS \w: | [\w.-]+@[\w.-]+[: ]\S*[$#%] | >>>\s | -->\s | \d+ +\| | \x1b\[
    [-=_*]{3,} +\S+ | \[[\w:./ -]{1,40}\] (?!(?i:always|never|do|don't)\b) | [EF] {3} | ok {2}
    TRACE | DEBUG | INFO | NOTICE | WARN | WARNING | ERROR | FATAL | CRITICAL:? \w+\.\w+
    PASS(ED)? | FAIL(ED)?
    ([Ee]rror|[Ww]arning|fatal|panic|hint|help|remote|usage|= note|= help)(\[\w+\]| TS\d+)?:
    (npm|yarn|pnpm) (ERR|WARN|warn|error|notice) | Traceback \( | Caused by: | File " | exit status
    at \S+( \(.*)?:\d+ | [\w./\\@-]+\.\w{1,5}(:\d+:|\(\d+,\d+\)|:\d+$) | \d+:\d+ +(error|warning)
    [\w.]*(Error|Exception|Warning): | (错误|警告)[：:]
""")
CODE = Phrases(r"""
    // | /\* | \*/ | #! | #include | <!-- | </?\w+( \w+=.*|/?>\s*(<.*)?)$ | [{}\])]+[,;]?\s*$
    diff --git | @@\s | \+\+\+\s | [+-](\t| {4}|#|//) | [+-] ?\d+ +[-+#] | "[\w$@./ -]+": ?["\d{\[]
    @\w+([.\(].*)?$ | (async )?(def|func|fn|function|class) (\w+ ?[\(:{<]|\() | (const|let|var) \w+ ?[=:]
    import ([\w.]+$|[{*\("]|\w+ from) | from [\w.]+ import | [\w.\[\]]+ :?= \S+$
    (if|for|while|with|else|elif|try|except)\b.*[)\]]:$ | (return|raise|throw) (new )?[\w.]+[\(;]
    .*(\{|\);|=>)\s*$
""")

# These are sought anywhere in a line, because people paste straight after a colon.
STAMP = Phrases(r"""
    \b\d\d:\d\d:\d\d\b | \dT\d\d:\d\d | level=\w+ | \{"\w+": | (?<=: )(❯|error:|fatal:|ERROR) | \s│\s
""")

# The rest see lower case. First, the opening line of a review or a plan, which has no closing one.
REVIEW = Phrases(
    r"""[\W\d_]{0,12}<review>""",
    {
        "review": r"""
            <grade>( severity| priority\W*$|\W{1,4}\S+\.\w+:\d) | severity\W*: | p[0-3]\]
            (nit|nitpick|suggestion \(\w+\))\W{0,3}: | potential issue | refactor suggestion
            actionable comments | prompt for ai agents | review (summary|comments?|findings)\W*$
            (code|pr|pull request|security) (review|overview)\W*($|:)
            (?<=# ).{0,40}\b(code review|findings|audit) | [\w-]+\[bot\]
            [\w-]+( bot)? (commented|reviewed|requested changes|left a comment)( on .*|.* ago)?\W*$
            (coderabbit\w*|copilot|bugbot|reviewer|assistant|chatgpt)\W{0,3}:
            (代码)?(审查|评审)(意见|结果|报告)""",
        "grade": "critical | high | medium | low | major | minor",
    },
)
PLAN = Phrases(r"""
    #{1,3} (.{0,60}\bplan|.{0,30}(计划|方案)) | #{2,3} (implementation steps|files to (modify|change))
    \**((approved|implementation) )?plan\**: | <proposed_plan>
""")

# A list item that cites a line of a file. Several of them make a review, whatever their heading.
FINDING = re.compile(r"^[ \t]{0,8}(?:[-*]|\d{1,2}\.) (?=.{100}).{0,200}?\w\.\w{1,4}:\d", re.MULTILINE)

# What people type before they paste, up to the colon.
ANNOUNCES_PLAN = Phrases(r"""
    (?<!update )(?<!revise )(?<!change )(following|this|approved|the|your|\w+'s) (\w+ )?plan\b[^.!?]{0,60}$
    (计划|方案)(如下|执行|实现)?$
""")
ANNOUNCES_QUOTE = Phrases(r"""
    (?<!\bi )(?<!\bwe )(says?|said|wrote|writes|suggests|suggested|replied|commented|posted|reads)( this)?$
    (?<!\bi )reported [^.!?]{0,50}$
    (feedback|review|comments?|findings?|message|e-?mail|reply|excerpt|notes?|this|text|snippet)
    + (from|by) (?!me\b|now\b)[^.!?]{1,50}$
    (this|these|that|the|following|some|got|\w+'s|pr|bot|code|reviewer) (\w+ )?
    +(feedback|review|comments?|findings|report|ticket|article)( (i|we|on|it|that) [^.!?]{1,40})?$
    (pasted|pasting|copied|quoting|forwarding|translate|proofread|summari[sz]e)\b[^.!?]{0,50}$
    from (the|their|its) (\w+ )?(docs|documentation|readme|wiki|guide|manual|issue)$
    ((?<!我)说|写道|写着|写的是?|评论|评审|审查意见|反馈|意见|原文|回复|翻译.{0,8})(如下|是)?$
""")
ANNOUNCES_LOG = Phrases(r"""
    (logs?|output|errors?|warning|trace|traceback|console|stderr|prints|printed|(get|got|getting) this)
    +( (is|was|says|shows|message|below|(i|from|of) [^.!?]{1,40}))?$
    (日志|报错|输出|错误信息)(如下|是)?$
""")
# What follows these is the person's own, whatever else they say: "My feedback:", "For errors:".
OWN_WORDS = Phrases(r"""
    my | our | rules? | always | never | from now on | (for|about|on|regarding) \w+$
    我的 | 规则 | 规矩 | 以后
""")

# How a paragraph opens when the person takes over again from what they pasted.
VOICE = Phrases(r"""
    [a-z]+[ ,'] | Anyway | OK | Ok | Okay | So | And | But | Oh | BTW | Btw | By the way | Separately
    Unrelated | From now on | Going forward | For the rest | One more | (Can|Could|Do|Would) (you|we)
    What | Why | Thoughts | Is (this|that|it) | My | I('m|'d)? (don't|disagree|agree|want|prefer|rather)
    (Please )?([Ff]ix|[Aa]ddress|[Hh]andle|[Ii]gnore|[Ll]ook into) (th(is|at|ese|ose|em)|it|all|both|what)
    Go ahead | Whatever you | While you
    你 | 我 | 帮我 | 请[你帮修处看] | 另外 | 以后 | 顺便 | 对了
""")
