"""The lists of words that the English signs refer to."""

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
