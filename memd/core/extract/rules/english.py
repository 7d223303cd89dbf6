"""How standing rules are put in English: lists of words, the forms of a rule, and signs of its reach."""

from memd.core.extract.rules.signs import Signs, Wording

LISTS = {
    "break": r"[;\n—–] | :\s | \s-+\s | , (but|since)\s | ,? (so|because)\s | (?<=\?)\s",
    "opening": r", (and )? | \( | \sbut\s | \sand (?=never|always|don'?t|do not|please|from now|avoid|no )",
    "filler": r"""
        ok | okay | also | and | but | so | oh | hey | please | pls | plz | just | btw | by the way | again
        seriously | generally | ideally | actually | kindly | fyi | personally | honestly | absolutely
        from (now|here) on( out)? | going forward | in (the )?future | next time | (around )?here
        (in|for) this <setting> | for \w+s(?= we ) | (remember|note|keep in mind) that
        be (careful|sure)(?= never) | (can|could|would|will) <you> | try to | let's agree that
        let's(?= (always|stick|avoid|keep)) | i('d)? (want|need|like) you to
        i('ve)? (already )?told you( to)?""",
    # Verbs that say how work is to be done.
    "manner": r"""
        use | keep | stick | stay | follow | treat | favou?r | default to | limit | cap | restrict | prefix
        suffix | indent | spell | name | wrap | phrase | word | assume | reply | respond | answer | speak
        talk | address me | call me | refer to | ask | confirm | consult | check with | check in | wait for
        warn | notify | ping me | flag | cite | be | err | target | work | opt | lean | rely | route | express
        reserve | preserve | maintain | honou?r | respect | obey | match | mirror | aim | prioriti[sz]e
        hold | let the | go with | hand""",
    # Verbs that are as often said of a habit as of one piece of work.
    "habit": r"""
        write | put | store | log | sort | format | pin | sign | squash | quote | escape | validate | mock
        saniti[sz]e | stub | document | annotate | type | return | raise | throw | catch | handle | import
        export | declare | define | place | group | order | separate | split | start | end | begin | finish
        close | open | include | omit | skip | leave | mark | label | tag | link | mention | number | round
        capitali[sz]e | report | state | list | give | show | tell | explain | summari[sz]e | send | pass
        save | print | emit | encode | redact | mask | pick | choose | branch | rebase | base | scope | bump
        back up | let me know | get | go | do | pair | cover | translate""",
    "task": r"""
        add | fix | run | re-?run | make | create | update | remove | delete | check | verify | test | commit
        push | merge | build | lint | deploy | install | read | look | review | change | set | move | rename
        convert | regenerate | generate | clean | clear | stop | double-check | ensure | revert | search
        try | call | apply | take | bring | draft | propose | switch | drop | turn""",
    "verb": "<manner> | <habit> | <task>",
    "pointer": "it | this | that | these | those | them | they | there | he | she",
    "you": "you | we",
    "setting": r"repo\w* | project | code ?base | team | session | conversation | chat | machine",
    "word": r"[\w§/.*'+#-]+",
    "subject": r"(?!<pointer>|(i|when|if|though|which|like)\b)(<word> ){1,9}?",
    # Words that cannot be part of the name of a kind of thing.
    "particle": r"""
        <pointer> | its | the | an? | some | both | my | his | her | their | i | we | you | is | was | has
        does | as | us | me | yes | thanks | focus | status | looks | seems | sounds | works | needs | feels
        lets | takes | gets | goes | uses | perhaps | always | what | which | who | how | why | if | when | to
        for | of | on | in | at | with | from | up | out | back | and | or | but | not | now | also | just""",
    # A kind of thing, not one thing: "commit messages", "any new endpoint", "everything".
    "kind": r"""
        (all|any|every|each|new|only|our|your)(?! (of|the|th[eo]se|three|two|\d)\b) | (any|every|no)thing
        ((?!<particle>)<word> ){0,3}?(?!<particle>)([a-z-]+[a-rt-z]s|<stuff>)(?!')""",
    "stuff": r"""
        code | logging | money | config | documentation | output | text | sql | yaml | data | state | access
        copy | css | indentation | naming | styling | handling | formatting | logic | work | prose | coverage
        length | history | input""",
    # A report of how things stand.
    "trouble": r"""
        (?<!that )fail\w* | broken | breaks | crash\w* | hangs? | stuck | missing | wrong | slow | flaky
        (is|are) (red|green) | passing | pass(es)? now | still | again | gone | empty | bugged | buggy | weird
        off(?!.limits) | happen(ed|ing) | happens(?! (on|in|through|via) \w+s\b) | seems?
        different | (?<!keep )working | done
        looks? (like|good|fine|ok) | ready | fixed | merged | pushed""",
    "consent": "(my|explicit|written) (ok|okay|approval|permission|sign.off|go.ahead|say.so|consent)",
    "calm": r"(?!.*\b<trouble>)",
    "firm": r"""
        always | never | stop | avoid | don't | do not | stick | from now | going forward | in future
        whenever""",
    # What rules tend to be about.
    "style": r"""
        english | chinese | german | french | spanish | japanese | british | american | iso | utc | metric
        \w+[_-]case | (camel|pascal|lower ?|upper ?)case | concise | brief | terse | blunt | short | tense
        (first|second|third) person | mood | voice | tone | bullet points | convention\w* | compatib\w+
        style | descriptive | readab\w+ | actionable | idiomatic | surrounding | unrelated | jargon | semver
        alphabetical\w* | by hand | in sync | up to date | plain \w+ | semicolons
        indentation | tabs | spaces
        spelling | destructive | irreversible | explicit\w* | idempotent | consistent\w* | acronyms | json
        abbreviations | blank lines? | serially | deterministic""",
    "housekeeping": r"""
        commit (messages?|subjects?) | (error|log) messages | \w+ names | naming | docstrings? | changelog
        dependencies | (regression|unit) tests? | feature branch\w*
        (to|on|from|into|onto|off) (main|master|develop)
        prod | production | secrets | credentials | type (hints|annotations) | formatter | public \w+
        migrations | lockfile | imports | exceptions | pull requests | prs | errors | functions | methods
        classes | modules | variables | comments | commits | branches | queries | endpoints | tests | code
        timestamps | scripts | commands | diffs | you (touch|write|add|change|make|create|edit)
        the (cheapest|simplest|smallest|safest)""",
}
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
_ABOUT_A_KIND = r"""
    ^(<manner>|<habit>|(run|edit)(?= every)|make sure|ensure|i('d)? (want|like|expect|need)( my)?|we \w+)
    + <kind>
    ^((?!<verb> |users? |.* \d$)|(?=tests? \w+s ))<kind>
"""
_UNIVERSAL = r"""
    (every|each|any|all) (?!of|the|more|time|chance|idea|issues|way|good|done|\d) | (any|every)thing(?! else)
    ^an? (?!few|bit|lot) | (?<= )first\W*($|then) | as \w+s\W*$
"""
_CONTRAST = r", (not|never|no) (?!sure|just|yet) | instead of | rather than | and not | only | exclusively"
_LIMIT = r"""
    (under|below|over|at most|at least|no (more|longer) than|within|to|at)
    + \d+ ?(%|lines|char|col|word|sent)\w*
"""
_CHOICE = r"""
    ^(use|stick|default|go with) (?!(the|an?)\b|<pointer>)
    (for|in|on|to) (all|any|every|each|new) | (all|any|every|each) new
"""
_LASTING = r" (for|in) <kind>\W*$ | ^keep (?!<pointer>) | ^(stick|stay|treat|follow|assume|default|favou?r)"
_STYLE = r"""
    <style> | ^(call|address|ask|ping|warn|check with|talk to|speak to) me | of any | ask( me)?( first)?\W*$
"""

_DEMAND_OF_ONE_THING = r"^(by default )?(?!there)<pointer> (should|must|needs|has)"
_DONE_TO_ONE_THING = r"""
    ^(?!it's|it (is|would)|make it a|.* it (if|when|be|alone|to me)\b)
    +((don'?t|do not|let's not|i('d)?( \w+'t)?|we|you) )?(should |must )?\S+ (to \w+ )?
    +<pointer>(?! (<setting>|short|simple|brief))
"""
_STORY = r"""
    ^(?!don|do |i'd|never|always|if|when|our)(\S+ ){0,4}?
    +(was|were|already|did|didn't|had|got|wasn't|saw|tried|used to|doesn't|isn't|aren't)
"""
_ONE_PIECE_OF_WORK = r"""
    ^use .* to <verb> | ^(open|start|close|split|write some) (?!each|every|\w+s (with|in|as))
    ^(write|list|show|give) .*(for|of) the | ^(answer|address|follow) the \w* ?(comments|question|steps|link)
    [45]\d\d (when|error) | needed | same as | ^\w+s where | there is only
"""
_POINTS = r"""
    (this|these|those(?! \w+ have to)|above|below(?! \d)|line \d+|option \w|step \d
    +|the (first|second|last|latest|other|same)(?! time))
    +(?! <setting>)
    #\d | https?://
"""
_TWO_WORDS = r"^(?!be |stop \w+ing|ask)\S+( \S+)?$(?<!s\.)(?<!s)"
_TASK = r"""
    ^(add(?! an? .*\b(too|every|each))|fix|implement|create|remove|update(?!.*when)|check(?! with|.* any)|look
    +|investigate|find|review|refactor|rename|delete|move|finish|focus|use \S*\w/\w+)
    ^<you> (should|need|have to) | ^i('d| would)? \w+ (to(?! approve)|an?)
    ^(don'?t|do not) (add|set|read|show|change|modify|remove|include) the
    + (?!.*(file|folder|dir|api|schema|config|test))
"""

HINTS: Signs = [
    (0.3, "<consent>"),
    (0.2, _ABOUT_A_KIND),
    (0.2, _STYLE),
    (0.15, _UNIVERSAL),
    (0.15, "<housekeeping>"),
    (0.15, _CONTRAST),
    (0.15, _LIMIT),
    (0.15, _CHOICE),
    (0.1, _LASTING),
    (-0.15, _TASK),
    (-0.2, _POINTS),
    (-0.2, _TWO_WORDS),
    (-0.25, _ONE_PIECE_OF_WORK),
    (-0.3, _STORY),
    (-0.3, _DONE_TO_ONE_THING),
    (-0.4, _DEMAND_OF_ONE_THING),
]

_QUESTION = r"""
    ^(?!\W*((and|also|please) )?(can|could|would|will) <you> (please )?(not|mind|<firm>|.*(from now|in future
    +|going forward|whenever))).*\?\W*$
    ^\W*(why|how(?! many times)|what|is|are|does|did|should|isn't|consider whether)
"""
_HEARSAY = r"""
    (?<!policy)(?<!guide)(?<!rule) (says|said|claims|suggests|recommends|complains|warns|told me|thinks)
    +(?<!i said)\s
    (docs|they|people|reviewers|logs) (say|claim|suggest|recommend)
"""
_PASSING = r"for now | yet | this (time|once) | just once | right now | today | for the moment | for this one"
_HEDGE = r"""
    maybe | perhaps | probably | might | not sure | seems? | (i|we|it|that|this) could | ^could(?! you)
    i (think|guess|wonder|feel|thought|suppose|mean|noticed?|see)
"""
_IN_SEQUENCE = r"""
    (?<!from )now | (?<!, )then | current(ly)? | next(?! time| to) | ^\W*(yes|yeah|yep|sure|ok|okay)
"""

FRAMES: Signs = [(-1.5, _QUESTION), (-1.5, _HEARSAY), (-0.5, _PASSING), (-0.35, _HEDGE), (-0.2, _IN_SEQUENCE)]

_FOR_GOOD = r"""
    from (now|here|this point) (on|forward) | (going|moving) forward | henceforth | next time | at all times
    in (the )?future(?! (state|version|release)) | for future(?! ref) | no exceptions | no matter what
    for the (rest|remainder|duration|(whole|entire) (session|project|conversation)) | hard requirement
    (ground|house|hard|golden|standing|general|one|new|my|our|team|an?|another|the) rules?
    +(?=\W*[:,]| (is|here|for|of))
    (our|team|house|company|project|the) (convention|policy|style|standard) (here )?(is|says)
    until (i (say|tell)|further) | whatever (you do|happens) | (second|third) time you
    (i|how many times)\b.{0,16} (told|tell) you
    ^\W*(rule|policy|convention|constraint|preference|requirement)s?( #?\d)?\W*:
"""
_EACH_TIME = r"""
    whenever | wherever | (every|each|any) ?time( you| we|\W*$) | by default | as a (rule|habit) | in general
    everywhere | anywhere | throughout | across the (board|codebase|repo|project) | ever | until i
    (where|when) possible | when in doubt | unless (i|you|asked|told) | (your|all) (answers|replies|responses)
    without (\w+ )?(asking|checking|telling|my|permission|approval|confirm\w*) | always\W*$ | (^|as )always
    (before|after|with|on|for|end|start|begin|(end|start|top) of|in) (each|every|any) | you (always|never)
    (before|after|prior to) you | before \w+ing | after (committ|push|merg|edit|chang|add|finish|mak)ing
    (^|[,:] )(and |also )?(when|if) (you('re| are)?
    + (?!can|could|want|like|look|think|mean|have time|done|need to)
    +|i (ask|say)|\w+ing\b|unsure|(an?|any\w*|something|two|several|there('s| is| are)(?! not)) )
    +(?=.{0,80}?\b(<verb>|don't|never|always))(?!.*\b(should|would) be)
"""
_HERE = r"(in|for|on) (this|our) <setting> | around here"
_STRESSED = r"^\W*(important|remember|reminder|note|nb|heads.up|keep in mind|for the record) | anymore"
_REPLY = r"""
    accordingly | only on first | \(recommended\) | /(users|home)/ | especially
    ^\W*(nah|no,? (let's|remove))
    ^\W*let's (?!always|never|stick|avoid|agree|keep (\w+s|the) )
"""
_EXPLANATION = r"^(?!.*\b(<firm>|must|prefer|rather))(\S+\s+){20}"
_REQUEST = r"^(?!.*\b<firm>)(\W*(\w+ )?(can|could) <you>|.*\?\W*$)"
_QUERY_OR_LIST = r"^\W*(\w+ )?question\W*[:,] | ^([\w-]+, ){5}"

SETTING: Signs = [
    (0.55, _FOR_GOOD),
    (0.35, _EACH_TIME),
    (0.25, _HERE),
    (0.2, _STRESSED),
    (-0.2, _REPLY),
    (-0.25, _EXPLANATION),
    (-0.35, _REQUEST),
    (-0.5, _QUERY_OR_LIST),
]
ENGLISH = Wording(lists=LISTS, forms=FORMS, hints=HINTS, frames=FRAMES, setting=SETTING)
