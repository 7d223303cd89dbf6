"""The ways in which an English clause can open when it lays down a rule."""

from memd.core.rules.signs import Signs

_ABSOLUTE = r"""
    (never|always) (?!mind|shown|got|been|seen|had|heard|the\b|a\b|\w+[^e]ed\b|\w+[^su]s\b)
    <you>( should| must| will|'ll| can| are to)? (never|always) (?!\w+[^e]ed\b|get|see|had)
    under no circumstances? | on no account | at no point | <you>('re| are)( not|n't) (to|allowed)
"""
_STATUS = r"""
    <subject>(is|are|stays?|remains?) (strictly |completely )?(off.limits|forbidden|banned|prohibited|frozen
    +|protected|generated\W*$|owned by|read.only|a no.go|a non.starter|out of (bounds|scope)|mandatory
    +|non.negotiable|(a|the) last resort|a must|sacred|untouchable|preferred|discouraged|unacceptable
    +|to be \w+|not (allowed|permitted|acceptable|welcome|an option|optional|yours|to be)|something i do
    +|my job|(up to|for|down to) me|my (call|decision|responsibility)
    +|the (only|standard|convention|rule|norm|source of truth|(hard )?(limit|max\w*|ceiling|cap|minimum)))
    <subject>(isn't|aren't) (allowed|permitted|acceptable|an option)
"""
_PROHIBITION = r"""
    (don'?t|do not|try not to|let's (not|never)|you (mustn't|must not|may not|shouldn't|should not))
    +,? (?!worry|know|think|see|understand|care|mind|get (it|why|me)|have|need|remember|forget|like|want
    +|recall|believe|seem|work|you (?!dare|ever)|we |(do )?anything\W*$)
    you (don't|do not) <verb> | we('re| are) not (adding|using|supporting) | \w+, (don't|never) \w+\W*$
    avoid | refrain | (steer|stay|keep) (clear|away|out|off) | hands off | no more | enough with | hold off
    (stop|quit) (?!doing \w+\W*$)(force.)?\w+ing | go easy | (limit|restrict|confine) yourself
    (cut|lose|skip|drop|spare me) the (\w+ )?(preamble|apolog|fluff|filler|emoji|pleasantr|flatter|recap
    +|summar|chatter|jargon)\w*
    (make|add|use|write|leave) no | .{1,60} (has|have) no place | there (should|must|is to) be no
    leave .{1,60} (alone|be|untouched|unchanged|as (it |they )?(is|are)|to me) | keep .{1,50} (out|free) of
    .{1,40} (?<!should )stays? (as|untouched|unchanged|put) | only (ever )?<verb> | (nobody|no one) \w+s\s
    nothing (gets|goes|ships|(<word> ){0,4}(should|may|can|is to)) | stop and (ask|tell|check|wait)
    .{3,60}, so (it|they) (can't|cannot|must not) (change|move|be)
    .{3,60} is (a )?(bad practice|no.no|not done here)
"""
_OBLIGATION = r"""
    <subject>(must|mustn't|shall|may (not(?! (match|work|have|exist))|only|never))
    +(?! have (been|\w+ed)| be (a|some))
    (<subject>|those \w+ )(should|can|needs? to|ha(s|ve) to) (always|never|only ever|stay(?! as)|remain|keep)
    <subject>(needs?|requires?) my | .{1,60} (with|without|after|until) <consent>
    it('s| is) (\w+ )?(important|essential|vital|crucial|critical) (to me )?that
    <kind> (must )?keeps? working
"""
_PREFERENCE = r"""
    (i|we)('d| would)? (\w+ly |much )?(prefer|rather|hate|dislike|loathe|despise|detest|insist|favou?r)
    i (\w+ly )?(can't stand|(don'?t|do not|never) (ever )?(want|like)|always want|only want)
    i('m| am) (not a (big )?fan|allergic|tired of|sick of|not (ok|okay|comfortable|keen))
    my (\w+ )?preference | prefer | i'd appreciate | it (\w+ly )?(annoys|bugs|bothers|drives) me
    .{3,70} (drives? me (nuts|crazy|mad|up)|annoys? me|pet peeve)
    i (want|need|like) to (approve|sign off|be (asked|told)) | (when(ever)?|if) i (say|type|write) §
"""
_CONVENTION = r"""
    we (only |all )?(<manner>|support|ship|squash|deploy (from|with|only)|standardi[sz]e)
    (we|our \w+) (don'?t|doesn't|do not|no longer)
    + (?!need|have|know|see|get|seem|really|even|want to|care|work)
    we('re| are) (an? .{1,30} (shop|team|house)|sticking|pinned|locked) | we can't use
    we('ve| have)? (standardi[sz]ed|settled|agreed|banned|adopted)
    (this|our|the) (project|repo\w*|codebase|team|company) (uses|follows|targets|requires|is \S+.only)
    <subject>(is|are) (our \w+|never \w+ed|required\W*$) | the only \w+ed | our (minimum|maximum|preferred)
    the (\w+ ){1,3}(here|we use) is \S+$
"""
# "No emojis." "Composition over inheritance." "One change per commit."
_MOTTO = r"""
    (no|zero|nothing) (?!<verb>(?! \w+s\b)|<particle>|<trouble>|else|idea|problem|worries|need|luck|rush|do
    +|change|error|issue|output|longer|wait|way|no\b|let|clue|diff|result|sorry|one |\w+ed\W*$)
    +(?!.*\b(was|were|found|yet|needed|appear\w*|show\w*|happen\w*)\b)
    (<word> ){0,2}<word>( over |, never |, more )(?!the|here|to\b|it)\S+( \S+){0,4}$
    (?!<particle>)(<word>,? ){1,5}(only|always|everywhere|throughout|max|at most)\W*(please\W*)?$
    (one|a single) (<word> ){1,3}(per|at a time) | max(imum)? .{0,30}\d | at most
    i('ll| will)? (handle|take care of|deal with) <kind>\W*$
    i('ll| will)? (do|handle|run|write|push|merge|commit|review) .{0,50}myself
"""
_APPEAL = r"""
    it('s| is) (\w+ )?(important|essential|vital|crucial|critical|best|not (ok|okay|acceptable|allowed))
    it matters | it('d| would) (be \w+|help) if you | it's \S+, not \S+$ | resist
    make (it )?a (habit|point|rule) | get in(to)? the habit | consider .{1,40} (read.only|frozen|off.limits)
    the (minimum|maximum|preferred|standard|house|official) | your \w+s (need|should|have to)
    (?!<verb>|<particle>)(<kind>|.*<style>)( \S+){0,3}, please\W*$
"""
_ORDER_OF_MANNER = r"""
    <manner> (?!going|is\b|are\b|was|on (the|it|th)|has|should)
    we (<habit>|<task>) | we('re| are) (stuck )?on
"""
# A wish, or a convention that is stated as a fact: "Tests live beside the code."
_WISH_OR_FACT = r"""
    make sure | be sure | ensure | (don'?t|do not) forget | remember to | be careful | take care
    i('d| would)? (really )?(want|like|love|expect|need|care)
    <calm>(?!\w+ing \w+s of)<subject>(always |never |only )?(go(es)?|means|happens?|lives?|belongs?|stays?
    +|follows?|uses?|gets?|needs?|comes? (first|with|from|last|before)|(starts?|ends?|begins?|ships?) with
    +|carr(y|ies)|takes?|beats?|targets?|wins?|(is|are) (always|never|in(?= )|\S+case|\S+ only
    +|(only )?(\w+ed|written|kept|done|made|built|run|cut) (in|on|as|with|by|via|through)
    +|fine\b.* (but|not)))
"""
_ORDER_OF_HABIT = r"<habit> (?!is\b|are\b|was\b|ahead|on\b)"
_DEMAND = r"<subject>(should|shouldn't|can't|cannot|ought|ha(s|ve) (got )?to|needs? to|requires?)"
_PERMISSION = r"""
    you (can(?! (look|find|see))|may|have my) | feel free | (no need|you don't (need|have)) to
    you're (free|allowed)
"""
# An order, or any short clause that is neither a story nor a complaint. It needs several hints to count.
_ORDER_OR_NOTE = r"""
    <task>(?! (is|are|was|\w+ed|fails)\b) | ask
    <calm>(?!(i|we|<pointer>|the|so|when|if|not|let's|\w+ing|review|focus|unrelated)\b)
    +(?!.*\b(was|were|(is|are) \w+ing)\b)[a-z§][^\s,]*( [^\s,]+){0,8}( [^\s,]+|, not? .*)(?<!:)$
"""
_ANYTHING = r"<calm>(?!(i|if|so)\b)\S+"

FORMS: Signs = [
    (0.8, _ABSOLUTE),
    (0.65, _STATUS),
    (0.55, _PROHIBITION),
    (0.55, _OBLIGATION),
    (0.55, _PREFERENCE),
    (0.55, _CONVENTION),
    (0.5, _MOTTO),
    (0.45, _APPEAL),
    (0.4, _ORDER_OF_MANNER),
    (0.35, _WISH_OR_FACT),
    (0.3, _ORDER_OF_HABIT),
    (0.27, _DEMAND),
    (0.25, _PERMISSION),
    (0.2, _ORDER_OR_NOTE),
    (0.0, _ANYTHING),
]
