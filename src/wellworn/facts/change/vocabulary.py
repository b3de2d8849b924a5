"""The English words by which statements are read and compared. None names a product or a topic."""

import re

from wellworn.text.english import word_set
from wellworn.text.terms import terms


def _stems(listing: str) -> frozenset[str]:
    return frozenset(terms(listing))


def _phrases(listing: str) -> str:
    return r"\b(?:" + "|".join(word.replace("_", " ") for word in listing.split()) + r")\b"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


# Grammar

COPULAS = word_set("is are am be been being was were remains stays")
PAST_HELPERS = word_set("was were did had")
AUXILIARIES = COPULAS | PAST_HELPERS | word_set("has have got will shall must should can do does")
PREPOSITIONS = word_set("in on at to by with from for as under over into via through behind of")
CONDITIONS = word_set("in on at for during with from under")
AFTER_A_VALUE = PREPOSITIONS | word_set("and now anymore any entirely altogether completely out")
PARTICLES = word_set("up down over back forward out again")
RATES = word_set("a an per each every")
#: A search ignores these, but they can be a value.
SIDES = word_set("before after no")
OPENERS = word_set("ok okay so well and also btw fyi note remember that oh hey yes no sorry please")
#: Before a colon, these introduce a statement and are no part of it.
HEADINGS = word_set("""
    update correction note fyi edit reminder decision news psa ps change important heads btw fact
""")
IRREGULAR_PAST = word_set("""
    ate became began bought brought came caught chose cut drank drew drove fell felt flew forgot
    found gave grew heard held kept knew left lost made met paid ran rode rose said sang sat saw
    sent set slept sold spent spoke stood swam taught told took threw went woke won wore wrote
""")
#: A subject with one of these depends on what was said before, or is not one thing.
VAGUE = word_set("""
    it its this that these those they their he she his her you your there here what which who how
    everything something nothing everyone someone one another other some each all both
""")
NEEDS = word_set("need needs want wants try trying tried planning asked going able should can must")
LIGHT = _stems(
    "next use now still anymore longer current just around about roughly approximately per"
)
LIGHT |= {"have"}

#: A sentence with one of these has settled nothing, or holds only for the moment.
UNSETTLED = _pattern(
    "¤$|"
    + _phrases(r"""might could would may_be consider(?:ing)? thinking propos\w+ suggest\w* someday
    yesterday last_(?:night|week|month|year) ago used_to previously originally formerly sometimes
    (?:for_)?(?:today|tonight)(?!'s) this_(?:time|once|morning) temporarily either""")
)
_NOW = """now(?:adays)? these_days (?:going|moving)_forward from_(?:now|here)_on actually
    instead(?!_of) currently any_?more after_all henceforth"""
NEWS = _pattern(
    _phrases(f"{_NOW} no_longer correction updated?(?=:)") + r"|^(?:the |our |my )?new\b"
)
ASIDES = _pattern(
    _phrases(f"{_NOW} (?<=no_)longer (?<=not_)any_longer also still just always usually only too")
    + r"|\b(?:instead of|rather than)\b.*"
)
#: These open a statement that reverses a decision, and are no part of it.
REVERSAL = _pattern(
    "^"
    + _phrases("""change_of_(?:plans?|heart) new_plan on_(?:second_thoughts?|reflection)
    (?:i_|we_)?changed_(?:my|our)_minds? scratch_that""")
    + r"\W+(?=\w)"
)
BESIDES = _pattern(_phrases("also too as_well additionally another second_one"))
NOT_DONE = _pattern(_phrases("not never no need_to want_to should must try plan_to before"))
GIVING_UP = _pattern(
    _phrases(r"""scrap(?:ped|ping)? ditch(?:ed|ing)? abandon(?:ed|ing)? (?:got|getting|get)_rid_of
    (?:^|(?<=we_)|(?<=is_))(?:drop(?:ped|ping)?|forget(?:_about)?|retir(?:ed|ing)|remov(?:ed|ing))
    (?:stop(?:ped)?|quit|no_longer|not)_us(?:e|ing) ^no_more ^not instead_of rather_than
    renamed(?=_\S+_to)
    (?:switch|mov|migrat|chang)(?:e|ed|ing)?_(?:(?:away_|over_)?from|off(?:_of)?|out_of)
    (?:replac(?:e|ed|es|ing)|swap(?:ped|ping)?(?:_out)?)(?!_(?:by|with|for))""")
    + r"|(?P<passive>\b(?:is|are|was|were|has been|have been|got) (?:now )?"
    r"(?:replaced|scrapped|dropped|ditched|retired|decommissioned|cancell?ed|called off"
    r"|(?:out|gone|off)(?=\W*$))\b)"
)

# Verbs

#: "X ... to Y" changes X, whatever Y is.
MOVES = _stems("""
    change move switch rename migrate transfer relocate set update reassign upgrade downgrade reset
""")
#: The others change only an amount or a time: a fix that is pushed to staging replaces nothing.
CHANGES = MOVES | _stems("""
    pull flip raise increase bump lower reduce decrease cut drop shorten extend lengthen trim scale
    bring postpone delay reschedule adjust revise correct grow shrink rise fall double halve slip
    turn push shift expand boost slash jump climb
""")
AS_GOOD_AS_IS = _stems("set equal locate situate schedule due stand sit held plan book")
#: These have one holder: "Priya owns billing".
HOLDS = _stems("own lead manage head maintain chair run captain direct coach")
#: These have one value for each preposition: "CI runs on Jenkins".
SETTLES = HOLDS | _stems("""
    host store keep live base call name title power insure export start end begin point report
    deploy write build assign go route default serve park meet bank ship publish encode format
    leave depart arrive register license back track work stay reside indent
""")
#: These give their object one home: "we host the docs on Netlify".
HOUSES = _stems("keep store host run deploy build write track")
#: An order that opens with one of these sets how it is done: "indent with tabs".
ORDERS = word_set("indent deploy build host format lint test ship")
#: These have any number of values, even amounts.
ADDS = _stems("""
    support like love enjoy hate speak know need want include contain handle accept offer play
    visit read watch see buy sell eat try learn fail pass fix add attend remember feel look
    available compatible allergic interested good depend integrate
""")
#: With a count, these have only one: "the free tier includes 3 projects".
COUNTS = _stems("include contain offer handle")
VERBS = SETTLES | ADDS
VERBS |= _stems("use cost take hold weigh last expire open close charge pay earn happen allow")

#: One does these with any number of people, and in any number of places.
SOCIAL = _stems("work meet live stay go")

# Nouns and values

#: These say which property is meant, and another wording may leave them out or use a verb.
PROPERTIES = _stems("""
    size length limit number count rate date time name colour color version price cost status
    value amount level address location period duration frequency temperature provider supplier
    vendor
""")
#: What a subject that ends in one of these "is", it is instead of anything else.
SLOTS = PROPERTIES | _stems("""
    default format mode theme language region zone branch host url path folder directory password
    code model image owner lead manager font style currency engine backend
    framework database editor shell channel favourite favorite priority title tone method policy
    strategy algorithm type venue contact command runner linter formatter tool state username email
""")
#: Alone, these mean something else in each conversation.
PASSING = _stems("""
    answer result problem issue error bug output input total question point thing reason idea goal
    key trick truth fact example solution fix difference rest part best worst first last next view
    photo picture pic todo task step item option life weather food place people story sum score
    warning q
""")
#: Values of which one holds at a time.
CHOICES = tuple(
    _stems(group)
    for group in """
    enabled disabled off on active inactive paused, open closed shut, public private internal,
    true false, yes no, required optional mandatory, allowed forbidden banned, up down,
    online offline, locked unlocked, free paid, light dark, formal casual informal, full empty,
    blocked unblocked pending finished done complete ongoing cancelled approved rejected postponed
    stalled merged shipped resolved confirmed, broken fixed working, available unavailable,
    passing failing, manual automatic automated, synchronous asynchronous sync async, tabs spaces,
    remote onsite hybrid, hourly daily nightly weekly fortnightly monthly quarterly yearly annually,
    red orange yellow green blue purple pink brown black white grey gray teal navy beige,
    low medium high critical, single married divorced engaged, metric imperial,
    english french german spanish italian portuguese dutch polish russian chinese japanese
    """.split(",")  # noqa: SIM905
)
TIMES = {"noon": "clock", "midday": "clock", "midnight": "clock", "tomorrow": "weekday"}
SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "week": 604_800}
#: Each spelling of a unit: what it measures, and its first spelling.
UNITS = {
    spelling: (kind, unit.split("/")[0])
    for kind, units in {
        "duration": """ms/millisecond/milliseconds s/sec/secs/second/seconds
            min/mins/minute/minutes h/hr/hrs/hour/hours d/day/days week/weeks month/months
            year/years/yr/yrs""",
        "bytes": "byte/bytes kb/kib mb/mib/mi gb/gib/gi tb/tib",
        "money": "dollar/dollars/usd euro/euros/eur/€ gbp/quid cent/cents",
        "share": "%/percent",
        "clock": "am pm o'clock",
        "heat": "°/degrees/degree/°c/c/celsius °f/f/fahrenheit",
        "weight": "mg g/gram/grams kg/kilo/kilos lb/lbs oz",
        "distance": "mm cm metre/metres/meter/meters km mile/miles ft/feet inch/inches px/pixels",
        "date": "th/st/nd/rd",
        "number": "k/thousand m/million bn/billion x +",
    }.items()
    for unit in units.split()
    for spelling in unit.split("/")
}

# Loose statements

FROM_WHEN = _pattern(r"\b(?:starting|as of|effective) (?:next \w+|today|tomorrow|immediately)\b")
STATES_ON = word_set("on enabled open opened reopened active activated unlocked resumed")
STATES_OFF = word_set("off disabled closed inactive deactivated locked paused")
#: These tell of a change, and stand for the plain verb.
REDONE = {"rewritten": "write", "rewrote": "write", "rebuilt": "build", "rehosted": "host"}
LIMITS = _stems("limit cap max maximum")
REQUIRES = _stems("need require")
PROVIDERS = _stems("provider supplier vendor location address")
#: These all say no more than where a thing is, or where it goes.
PLACES = _stems("live host store keep run go send base serve route track post point publish")
GIST_VERBS = VERBS - _stems("report build deploy back default format use") | REQUIRES
#: Any note can have these, or lack them, and be about the same thing.
PADDING = LIGHT | PLACES
PADDING |= _stems("""
    threshold capacity enough long only up down out back forward over got get going
    through via feature flag everyone user can must will
""")
#: After a word that singles it out, a head noun such as these can be left unsaid.
HEADS = _stems("""
    plan tier database db cluster server service node instance machine box environment env app job
    meeting team project site
""")

# Loose talk

#: How a turn begins that corrects the one before it.
CORRECTION = _pattern(
    r"\W*(?:(?:oh|ah|er+|um+|hm+|no|ok|okay)\W+)*(?:"
    + _phrases(r"""(?:sorry|wait|no|nope|apologies)(?=[,.!:]|_-|_\d|_i_mean|_no|_it|_that|_make)
    oops whoops actually correction typo my_(?:bad|mistake) i_meant? meant make_(?:that|it)
    (?:scratch|strike|scrap|ignore)_that or_rather that_should_(?:be|say|read) on_second_thoughts?
    i_misspoke i_was_wrong tell_a_lie hang_on""")
    + r")|\*\w[^*]*$|[^*\s]+\*$"
)
OWNED = _pattern(r"(?:my|our) (\w+)")
#: These set one time against another, but are as often about something added: "a new leash".
FAINT_HINT = _pattern(
    _phrases(r"""new old bought got since lately finally at_last only goodbye official changes?
    (?:first|last)_(?:day|week|time) first_night (?:much|way|far)_(?:\w+er|more|less) than miss""")
)
DENIAL = _pattern(r"n't\b|\b(?:no|not|never)\b")
#: News tends to come with its cause or its sequel.
SECOND_CLAUSE = _pattern(r"[,.!] \w| (?:so|and) ")
#: Signs that a turn reports a change, of whatever it may be.
HINT = _pattern(
    _phrases(rf"""{_NOW} no_longer no_more officially ex former
    (?:switch|swapp?|chang|mov|relocat|replac|upgrad|downgrad|trad|transferr?|migrat|renam)(?:ed|ing)
    (?:start|stopp|dropp|ditch|scrapp|cancell?|join|retir|resign|quitt|finish|clos|end)(?:ed|ing)
    (?:rais|increas|reduc|lower|extend|shorten|push|postpon|delay|reschedul|bump|revis|updat)ed
    renewed adjusted promoted fired laid_off quit left leaving sold got_rid
    (?:gave|given|giving|broke|broken|split|took|taken|went|gone|going)_(?:up|down|off|over|away)
    cut_(?:out|back|down|to) (?:is|are|\w+'s)_(?:off|over|gone|out|up_to|down_to) back_(?:to|on)
    died passed_away put_down divorced? separated lost_(?:my|our) stolen handed_in turns_out
    haven'?t_.{{1,40}}_(?:in|since|for)
    correction""")
)
