"""The English that shows a sentence to direct, to last, or to be about the matter at hand.

Patterns match text in lower case, in which each quoted value is a run of `x`.
"""

import re


def compiled(pattern: str) -> re.Pattern[str]:
    """Line breaks and their indents are only layout."""
    return re.compile(re.sub(r"\n\s*", "", pattern))


_re = compiled

# ---- What leads into a clause

OPENERS = _re(r"""(?:(?:ok(?:ay)?|oh|ah|ugh|hey|hi|yes|yeah|yep|and|but|so|also|plus|btw|fyi|well
    |actually|additionally|similarly|first(?:ly)?|second(?:ly)?|lastly|finally|by the way|anyway
    |again|then|just so you know|heads up|for the record|seriously|honestly|now)\b[,!]? (?:- )?
    |(?:no+(?: no)*|nope|nah|wait|stop|thanks|great|good|right|sorry|wrong|hmm+|one more thing
    |that'?s (?:wrong|not (?:right|how we do (?:it|things)(?: here)?)))
    (?:[,!]| [-–—]+) |no (?=use |don't |do not |we |always |never ))*""")
_ONWARDS = r"""from (?:now|here|today|this point) on(?:wards?)?|from now\b
    |(?<!keep )(?:going|moving) forward(?! with)
    |henceforth|as a (?:general )?rule|at all times|no matter what
    |under (?:no|any) circumstances"""
# These also describe products ("off by default"), so they count only at the edge of an order.
_USUALLY = r"in (?:the )?future|for (?:the )?future(?! ref)|by default|in general|next time"
#: What may stand before "and" if the verb after it is the writer's: "I'm tall and can't fly coach".
TRAIT = _re(r"i(?:'m| am| have| find| get) (?!\w+ing |been )(?:(?! to | that |,).)*$")
CLAUSE = _re(r"^|[,;] (?:(?:and|but|so) )?| [-–—]+ |—| (?:but|so|and) | is to (?=always|never)")
POLITE = _re(rf"""(?:(?:please|pls|plz|kindly|just|also|do(?! not)|{_ONWARDS}|{_USUALLY}
    |in (?:this|our) (?:repo|project|codebase)(?= we )),? )*""")
SCOPE = _re(r"(?:for|in|on|when(?:ever)?|if|before|after|while|with|during|(?:every|each) time) ")
ASKS = _re(r"""(?:[,;]| [-–—]+| so| and| but) (?:so )?
    (?:what|which|where|how|any|can|could|is|do|ok)\b""")
ASKS_FOR_HELP = _re(r"(?:,|,? so|,? and) (?:can|could) you (?!always|never|please always)")

# ---- How long it holds

FROM_NOW = _re(rf"\b(?:{_ONWARDS})|^(?:please )?(?:{_USUALLY}),? (?!we |i |it |the |try )")
LASTING = _re(rf"""\b(?:{_ONWARDS}|always|never|(?<!for )ever|whenever(?! you're| you are
    | you (?:can|get|have|want|like))|(?:every|each|any) ?time
    |everywhere|if (?:we|you) can help it|where(?:ver)? (?:possible|we can)|without (?:asking
    |checking with|my \w+)|unless i
    |(?:in|for) (?:this|our|my|every|any) (?:repo|repository|project|codebase|team|house))\b""")
USUALLY = _re(rf"\b(?!in general)(?:{_USUALLY})\W*$")
INSISTS = _re(r"""(?:i(?:'ve| have)? (?:already |just )?(?:told|asked|keep telling) you|as i said
    |like i said|how many times|for the (?:\w+ )time)[^,;]*[,;] """)
RULE_HEADING = _re(
    r"(?<!your )\b(?:rules?|conventions?|guidelines?|standards?|polic(?:y|ies)|preferences?)\b"
    r".{0,30}$"
)
PASSING = _re(r"""\b(?:yet|for now|right now|just now|for (?:the moment|a (?:sec\w*|moment|minute
    |bit|while)|once|the time being)|at the moment|today|tonight|tomorrow|yesterday
    |this (?:time|once|one|morning
    |afternoon|evening|week(?:end)?|run|pr|commit|change|task|case|trip)|until|temporarily
    |next (?:week|month))\b(?! on)""")
AT_HAND = _re(r"""\b(?:this(?! (?:repo|repository|project|codebase|team)\b)
    |these|those|there|now|above|below|else|still|(?:too|instead)\W*$
    |the last|here(?!, not)
    |anything(?! in| under| on)|line \d+|option \w\b|step \d
    |that(?= *(?:$|[,.!]|one|way|part|file|line|in |to |for )))\b""")
REFERS_BACK = _re(r"""\b(?:this(?! repo| project| codebase| team| point| house| is an? )
    |these|those|(?<!^)it(?! if|'s| is| comes)|them|that(?= *(?:$|[,.!]|again|way|from)))\b""")
DOUBT = _re(r"""\b(?:maybe|perhaps|probably|might|wonder\w*|i (?:think|guess|thought|wish|feel)
    |not sure|said|says|told|tells|used to|would have|should have|as a (?:kid|child)|they say
    |the (?:point|purpose) of)\b""")
#: Someone else's words, however few: `the email says "always pay us"`.
REPORTED = _re(r"""(?<!\bi )\b(?:said|says|wrote|writes|reads|told \w+)[,:]? ["“„«]""")
REQUEST = _re(r"""(?:please |(?:can|could) you (?:please )?|let'?s |i need you to |help me[ ]
    |(?:using|given|based on) [^,]+, )*
    (?:continue|describe|explain (?:the|this|how|why)|tell me (?:an?|about)|generate|make it
    |write (?:\w+ )?\d+|fix|implement|create|build|make (?!sure)|refactor|review|check (?!with)
    |look|take a|find
    |reword|shorten|expand|write it|do the same|explain in|i (?:want|need) to (?:add|remove|change)
    |investigate|(?:write|add|draft|give me|plan|suggest|run|update|remove|change) (?:me )?
    (?:a|an|the|this|some))\b(?!.*\b(?:before|after|when))""")
#: An answer to a proposal, or a turn about one booking, order or commit. Its wishes are for that.
DEALING = _re(r"""^(?:yes|i understand|i appreciate|alright)\b|\b(?:proceed|go ahead|ending in
    |on file|(?:my|the|this|these) (?:reservation|booking|refund|outbound|return flight)s?)\b
    |https?://|(?:^|\n)>|\b(?=[a-z_]*\d[a-z_]*\d)(?=\d*[a-z_])(?!\d+[a-z]+\b)\w{6,}""")
#: The turn casts the assistant in a part, starts a game, limits itself to one talk or one text, or
#: passes on a saying. However firm its orders are, they end with that.
STAGED = _re(r"""(?:^|[.!,] |\n|from now on )you(?: are| will be|'ll be) (?:an?|my|now|playing)\b
    |from now on,? you(?:'re| are) (?!not|to |allowed|\w+ing)
    |\b(?:pretend|role[- ]?play\b|(?:break|stay in) character|you to (?:be|play) (?:my|an?|the)
    |(?:act|answer|respond|reply|speak) as (?!if|soon|\w+ as|though|json|markdown
    |an? (?:list|table))
    |let'?s (?:play|do an? (?:quiz|game|exercise|mock))
    |i(?: will|'ll|'m going to| am going to) (?:paste|feed|send you|give you (?:an? |some )?
    (?:word|text|list|sentence|topic|question))
    |(?:for|in|during|throughout) (?:(?:the rest of )?(?:this|our)|the rest of the)[ ]
    (?:conversation|chat|session|thread|exercise|interview)
    |(?:for|in|during|throughout) (?:this|the) (?:essay|story|game|quiz|poem|article|scene|letter
    |speech)\b(?! [a-z]+s\b)|(?:chapter|scene) \d|motto|mantra|proverb|taught me)""")
#: The writer is giving the details of one trip, purchase or schedule, and a taste is one of them.
PLANNING = _re(r"""^1[.)] |\b(?:i(?:'d| would) like to|i(?:'m| am) (?:looking for|thinking of
    |willing to|open to|available to)|i (?:don'?t )?want to (?:spend|book|fit|wake)
    |i'll (?:go with|take|depart)|(?:check|search|look) again|book (?:that|it))\b""")
#: A liking, which is weaker than a refusal or an inability.
TASTE = _re(
    r"i(?:'?d (?:much )?rather| (?:\w+ )?(?<!always )(?<!usually )prefer|'m only interested)"
)
#: The writer objects to what the assistant has just done.
CORRECTS = _re(r"""(?:no+|nope|nah|wrong|ugh|stop|wait|again|that'?s (?:wrong|not))\b
    |why (?:did|are|do|would) you|i(?:'ve)? (?:already )?(?:told|said|asked)""")
#: Encouragement, which is worded as an order and asks for nothing.
MAXIM = _re(r"""\b(?:always|never) (?:say never|stop \w+ing\W*$|believe|doubt|underestimate|settle
    |lose (?:hope|sight|faith)|(?:be|stay) (?:yourself|true|proud|positive|strong)
    |follow your (?:heart|dreams?|passions?))""")
#: A question, even where its mark is missing.
INVERTED = _re(r"(?:have|has|did|does|are|is|was|were|can|could|would|will) (?:you|we|it|there) ")

# ---- Orders

#: A sentence that opens so is about something, and a later "always" is about that too.
DESCRIBES = _re(r"(?:it|they|he|she|that|this|there|the|my|our|your|his|her|their|an?)\b")
ADDRESS = _re(r"""(?:(?:i|we)(?:'d| would| really| also)* (?:want|need|like|expect|ask|prefer
    |rather|appreciate)(?: for| that| it if| if)? (?:you|us)(?: to)?|(?:can|could|would|will) you
    |let'?s|(?:you|u|we)(?:'ll| will)?(?: always| really| also)? (?:should|must|need to
    |have to|are to)
    |(?:make sure|be sure|ensure|remember|try|don'?t forget)(?: to| that you| you)
    |it(?:'s| is) (?:very |really )?(?:important|crucial|essential|vital)(?: to
    | that you| that we)) """)
NEGATIVE = _re(r"""(?:do(?:n'?t| not)(?: ever| you)?|didn'?t|never(?: ever)?|not|no longer
    |you(?:'re| are) (?:not|never) (?:allowed|supposed) to|you (?:mustn't|shouldn't|may not)) """)
ADVERB = _re(r"(?:(?:always|only(?: ever)?|consistently|please|just|also|first) )*")
NO_VERB = frozenset(
    """a an the this that these those my your our their his her its i you we they he she it there
    here what which who why how when whenever where if unless while because since as for in on at to
    of with by from about after before and or but so not no nor all any every each some one both is
    are was were be am has had does did can could will would shall should may might must such very
    too so quite really more most much many even again ever never always good great nice happy glad
    better best fun hard easy ready worth thanks thank sorry sure fine ok okay love like mind worry
    bother care know think understand see feel hesitate wait get want need seem remember forget
    ran been seen done
    gone got heard thought knew saw met felt made went took gave came found told
    tried going moving next now then otherwise yes hope look stop give something nothing everything
    everyone people let up out over without under once wow lemme gonna other strive shy quit
    regardless full anytime everywhere another im ive being doing""".split()  # noqa: SIM905
)
VERB_PHRASE = _re(
    r"give (?:me|the|an?|[a-z]+s)\b|be \w|let me (?!know)|get my|look (?:for|up)|wait for"
)
NOT_A_VERB = _re(r"(?:[^e]ed|..[^r]ing|[^su]s|[^p]ly|[^n]tion|ity|ency|ness|[ai]sm)$")
#: A verb of its own makes a clause a statement: "Clean code is essential".
HAS_SUBJECT = _re(r"""(?:(?!\b(?:that|which|when\w*|if|who|what|sure|ensure|as|unless|because|before
    |after|until|where|how|why|you|i|it|they|assume|say)\b)[^,;])*?
    \b(?:is|are|was|were|has|will|should|must|can)(?:n't)?\b""")
#: These say how work is done, so their object is often a kind of thing and not one thing.
MANNER = _re(r"""(?:use|prefer|favou?r|keep(?! [a-z]+ing| on| up)|write|answer|reply|respond
    |speak|talk|prefix
    |suffix|name(?! more| some)|start(?! by)|begin|end|format|indent|sign|put|place|store
    |stick (?:to|with)|follow
    |include|add|give me|show|wrap|cite|spell|default to|book|schedule|quote|express|avoid
    |import(?= the xxx)|sort|label|tag|pin)\b ?""")
REPLY = _re(r"""(?:(?:answer|reply|respond|speak|talk|write)(?: to)?(?: me)?(?: only)?
    [ ]in (?!the|a )|(?:call(?:ed)?|address|refer to) me (?!at|on|back|when|if|later|in|after
    |before|an? )|be (?:more |less |so )?(?:concise|brief|terse|direct|blunt|verbose|formal)\b
    |(?:ask|check with|confirm with|warn|tell)(?: me)?(?: first)? before )""")
ABOUT_REPLIES = _re(r"\b(?:answers|replies|responses|explanations|emojis?|me|my|y?our|you)\b")
REBUKE = _re(r"(?:please )?(?:don'?t|do not|stop|quit|we|no)\b|.*(?:, not|instead of) ")
DEFINITE = _re(r"(?:the|a|an|this|that|these|those|it|them|my|his|her|their|some|up|out|me)\b")
PLURAL = r"(?:[a-z-]{2,}[^\Wsui]|emoji|api|pr)s\b"
GENERIC = _re(rf"(?:(?:all|any|your|our|only|new) )*(?:(?!the |of )[\w.*-]+ ){{0,3}}?{PLURAL}")
UNIVERSAL = _re(rf"\b(?:all (?:of )?(?:your|our|new)|every(?! ?one|thing)|any new)\b|^all {PLURAL}")
FOR_A_KIND = _re(rf"""(?:for|in|when it comes to) (?:every |(?:(?:all|your|our) )*
    (?:(?!the |these |those )\w+ ){{0,2}}{PLURAL}|[a-z]+,)""")
WHEN = _re(r"""\b(?:(?:when|before|after|while) (?:you're |you are )?[a-z]+ing\b(?! the| this| it\b)
    |(?:when|if) i (?:ask|say)|when you (?!are|get|have|finish|can|need)\w+\b(?! the| this| it)
    |(?:before|after) (?:each|every|any|you (?:commit|push|merge|deploy))\b)""")
CONTRAST = _re(r"(?:,? (?:and |but )?(?:not|never)|instead of|rather than| over) (?!the |a |to )")
PLACE = _re(r"""(?:touch|edit|modify|change|delete|mock|commit) (?:anything (?:in|under)[ ]
    |(?:the|my|our) .*\b(?:folder|directory|dir|lock ?file|database|db|branch|generated)\b)""")
#: A ban on a way of working outlives the task: "don't run migrations by hand".
METHOD = _re(r"\b(?:directly|manually|by hand)\b")
ENSURE = _re(r"(?:make sure|ensure)(?: that)? (?P<subject>.*)")

# ---- Rules that are worded as statements

OBLIGED = _re(r"""(?P<subject>(?:[\w'./*-]+ ){1,7}?)(?:always |never )?(?:should|must
    |needs? (?:an?|to)
    |(?:has|have) to|(?:is|are) (?:not allowed|forbidden|banned|required|mandatory|off[- ]limits))
    \b(?! be able| pass\W*$)""")
#: What those who work are bound in, as opposed to what the product must do.
WORKMANSHIP = _re(r"""\b(?:commit|message|name|branch|pr|request|test|function|method|class|comment
    |docstring|import|variable|answer|repl|response|email|meeting|date|migration)(?:e?s|ies)? $""")
#: How the writer's team works. "We always felt at home" has no verb of work.
CUSTOM = _re(r"""we(?: always| never| only| don'?t| do not)(?: ever)? (?:use|prefer|write|keep|put
    |run
    |commit|push|merge|rebase|squash|deploy|release|ship|mock|test|store|name|pin|import|log|allow
    |add|include|start|end|follow|want(?! to)|edit|touch|review|sign|tag|format|branch|document
    |pay|book|fly|eat|order|buy|meet|schedule)\b
    (?! it| th[ia])|we (?:use|prefer) (?!the |a |an |it )""")
DECREE = _re(rf"""(?:(?:our|my|the (?:team|house|project|repo)) (?:convention|rule|policy|standard)
    |(?:our |the )?house style)(?: here| for [\w ]{{3,30}})? is (?!not|that it|an? )
    |(?:[\w-]+ ){{0,2}}{PLURAL} (?:are (?:always|never) (?!skipped|ignored)\w+ed
    |always (?:go|live)) (?:in|as|under)[ ]
    |[\w-]+ only in (?:this|our) (?:repo|project|codebase)
    |(?:i|we) (?:don'?t|do not|never) want (?:any )?(?!to |the |you )(?:\w+ )?{PLURAL} in[ ]
    (?:y?our |my )?(?:\w+ )?{PLURAL}""")
WANTS = _re(r"no \w|only |i(?:'d| would)? (?:want|like|need|prefer) (?!to |you)")
WANTS_ALL = _re(rf"i(?:'d| would)? (?:want|like|need|prefer) (?:all|my|all my) {PLURAL} (?:in|as) ")
_OUTPUT = r"""(?:emoji|comment|point|mark|list|table|apologie|disclaimer|explanation|summarie
    |reminder
    |notification|suggestion|question|dashe|meeting|call|dependencie|mock|flight|statement)s\b"""
NONE_OF = _re(rf"""no (?:more )?(?!problem|worr|thank|idea|need|luck|error|change|issue|result|news
    |plan|question|test|update|one|way|wonder|rush|sign|such|longer|matter)[\w -]{{3,30}}?
    (?: (?:before|after|on {PLURAL}|in (?:your|my|our|{PLURAL}|\w+ {PLURAL})|over|unless
    |without|allowed)\b|,? (?:please|pls)\b)|(?:no more|enough with the) (?:\w+ )?{_OUTPUT}
    |no (?!more )(?:\w+ ){{1,2}}(?:ever|for me)\b
    |[\w-]+ only(?:,| in| here| please)""")
REMEMBER = _re(r"""(?:(?:remem?ber|keep in mind|bear in mind|don't forget)(?: that|,)?
    |for future reference,?) (?!when|how|what|to |the time|if |this |it|(?:that )?there|i'm here
    |we're|we need to|you )
    |(?=.*, (?:remember (?:that|this)|keep that in mind)\W*$)""")
REQUIRES = _re(r"""\b(?:needs?|requires?|must|only|ha(?:s|ve) to|can(?:'|no)t|uses?
    |runs? (?:on|with|in|from)|goe?s? (?:in|through|to)|lives? (?:in|under)
    |(?:is|are) generated)\b""")

# ---- The writer's own limits

_DEGREE = r"(?:(?:[a-z]+ly|also|just|still|much|very|quite|a|an|always|now|both) )*"
_DIETS = r"""vegan|vegetarian|pesc[ae]tarian|kosher|halal|keto|paleo|plant-based|teetotal\w*|sober
    |c(?:o)?eliac|diabetic|(?:gluten|dairy|nut|sugar)[- ]free"""
HEALTH = _re(rf"""(?:i|we|my [a-z]+(?: [a-z]+)?)(?:'m|'re|'s|'ve| am| are| is| have| has|m)?[ ]
    (?:got |been |gone |went |became |become |developed |keep |eat |follow |adhere to |on |\w+ly )*
    {_DEGREE}(?:(?:severe|mild|bad|serious|strict|deathly|lifelong) )?
    (?:all?ergic|(?:(?!not?\b|never|an?\b|the\b)[\w-]+ ){{0,2}}(?:allerg(?:y|ies)|intoleran(?:t|ce))
    (?! test| season| med)|(?:low|no|high)-\w+ diet|(?:{_DIETS})(?= *(?:$|[,.;!]|and|so
    |now|since|for
    |diet|disease|these|but|btw|by|with|who|at |in |[-–—(])))""")
#: The same, typed without its subject: "lactose intolerant here".
TERSE_HEALTH = _re(rf"""(?:(?:\w+ (?:intolerant|allergy)|{_DIETS}) (?:here|btw|fyi)\b
    |(?:\w+ly )?all?ergic to (?!the |it|that|this)
    |can'?t (?:eat|have) (?:gluten|dairy|lactose|nuts|\w+, (?:{_DIETS}|allerg))
    |my [a-z]+ can(?:'?t|not) eat (?!the |it|that|this|any|much|with|at |now)[a-z]
    |i(?:'m in| am in| use) a wheelchair)""")
AVERSION = _re(rf"""i'?d (?:always |much )?rather (?!not|you)[\w ]{{3,30}} than(?= )
    |i(?:'?m| am| get) {_DEGREE}(?:not (?:interested in|comfortable|a fan of|into
    |keen on|willing to|available (?=on|before|after))|uncomfortable|afraid of
    |scared of|terrified of
    |against|opposed to|averse to|sensitive to|unable to (?=eat|drink|walk|drive)
    |only (?:interested in|comfortable|available|free))
    |i(?: have|'ve got) (?:an? [\w -]{{0,24}}?(?:aversion|preference|fear|phobia|dislike|objection
    |distaste|sensitivity)|(?:no|zero) (?:interest|desire|tolerance))
    |i {_DEGREE}(?:(?:must |have to |need to )?avoid(?! \w+ing about)|hate|dislike|despise|detest
    |loathe|refuse to|prefer|prioriti[sz]e|insist on|object to|steer clear of|stay away from
    |can(?:'?t|not) (?:stand(?! up)|tolerate|bear|handle|stomach))\b""")
HABIT = _re(rf"""i {_DEGREE}(?:(?:don'?t|do not|won'?t|will not|never|only|exclusively|strictly
    |can'?t|cannot|can only|must not|always) (?:ever |really )?(?:eat|drink|consume|wear|buy|fly
    |drive|watch|play|read|listen to|travel|stay (?:in|at)|shop|book|take|like|enjoy|consider|smoke
    |support|dine|work(?= on {PLURAL}| {PLURAL}| before| after)|(?:do|use)(?= (?:\S+ )?{PLURAL}))
    |(?:never|only|exclusively|always) (?:use|want(?! to)|choose)|(?:can'?t|cannot
    |can only) have)\b""")
ABSTAINS = _re(r"i (?:don'?t|do not|never|can'?t|cannot) (?:drink|smoke|drive|fly|swim)\W*$")
#: After a reason that is about the writer: "I use a wheelchair, so I need step-free access".
FOLLOWS = _re(r"""(?:i(?:'m| am| have| get| use)|my \w+ (?:is|has)) (?!trying|working|\w+ing )
    [^,]{3,70},? so (?:no \w|i (?:need|require) (?!to|you|help|it|the|some|further)
    |avoid |never |don'?t )|we(?:(?:'re| are) (?:still )?on| target) [^,]{3,30},? so
    [ ](?:no \w|avoid |don'?t )""")
#: These tie a wish to one choice or one occasion.
OCCASIONAL = _re(r"""\b(?:(?<=prefer )ones?|instead(?! of)|here|lol|haha|(?:of|in|for) (?:these
    |those)
    |(?:for|on) (?:the|this) \w+\W*$|the (?:original|current|existing|new|suggested|same)
    |my original|as planned|that time|the idea of \w+ing|in (?:changing|switching|booking))\b
    |^i (?:just|still)|^i'?m (?:still|afraid of \w+ing,)|^i always (?:enjoy|like)|^i hate not""")
PARTICULAR = _re(r""" ?(?:the (?!taste|smell|scent|feel|look|texture|use|sound|idea of)|(?:this|that
    |these|those|it|them|you|your|how|what|when|option|my|him|her|me)\b
    |(?:not )?to (?:say|ask|admit|bother|be|think|keep|provide|stick)|each |[.!,]|$)""")

# ---- The end of a rule

REVOKES = _re(r"""\b(?:no longer|not .{1,40} any ?more|n't (?:need|have|mind|care).{1,60} any ?more
    |no need to|(?:you|i|we) (?:can|may) (?:now |stop |.{1,60} (?:again|now|from now on)\b)
    |feel free to .{1,60} (?:again|now)\b
    |(?:is|are|'s|'re) (?:fine|ok|okay|allowed)\b.{0,40}\b(?:now|again|after all|from now)
    |(?:forget|scrap|drop|ignore|cancel|disregard|remove|lift|never ?mind)\b.{0,50}
    \b(?:rule|what i said|instruction|restriction|convention|requirement)|forget about
    |i (?:stopped|quit|gave up) being|i(?:'ve)? (?:outgr[eo]wn?|started eating)|i(?:'m| am) not[ ]
    (?:\w+ )?(?:allergic|vegan|vegetarian)|i(?:'m| am)? eat(?:ing)? \w+ (?:again|now))""")
#: A sentence that only announces a rule, or points at one, says nothing without these.
EMPTY_WORDS = _re(r"""\b(?:please|want|need|like|make sure|ensure|remember|again|do|should|must
    |follow(?:ing)?|apply|implement|adopt(?:ing)?|start|focus|give|keep|specific|new
    |some|one|important
    |consistent(?:ly)?|coding|naming|conventions?|instructions?|standards?|aspects?|styles?|rules?
    |guidelines?|practices?|updates?|changes?|few|mind|things?|slightly|code)\b""")
