"""What makes an English clause more or less likely to outlast the task in hand."""

from memd.core.rules.signs import Signs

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
