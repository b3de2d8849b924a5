"""Recognises how a developer tells an agent the way that things are done in a project.

Such a rule seldom says that it stands, and is often no order at all: "we use pnpm here", "tests go
in tests/unit". Three things mark it together: the timeless present, a kind of thing rather than one
thing, and a subject from the craft (tests, imports, a tool) rather than from the product.
"""

from wellworn.facts.rules import phrases
from wellworn.facts.rules.meaning import RIVAL_TOOLS
from wellworn.facts.rules.phrases import compiled as _re

_LONGEST = 160

# Programs that decide how work is done. A database or a service is a fact about the product.
_TOOL = rf"""(?:{"|".join(sorted(frozenset().union(*RIVAL_TOOLS)))}|ruff|black|flake8|mypy|pyright
    |eslint|prettier|biome|tsc|tox|nox|cargo|clippy|gofmt|cmake|bazel|ninja|vite|webpack|deno|node
    |helm|kubectl|ansible|nix|mise|playwright|cypress|tailwind|typescript|git)\b"""
_KIND = r"""(?:(?:test|spec|fixture|mock|commit|pr|pull request|merge|release|migration|import
    |export|comment|docstring|hint|annotation|function|method|variable|var|constant|name|type
    |interface|component|hook|helper|util|module|package|dep|endpoint|route|handler|model|script
    |secret|config|setting|error|exception|log|date|timestamp|id|style|doc|file|change|feature
    |quote|tab|semicolon|asset|flag|header|string|path|argument|parameter|title
    |command|line)s
    |branches|classes|dependencies|queries|config|code|sql|css|documentation|logging)\b"""
_KINDS = rf"""(?:(?:all|our|any|new) )*(?:(?!(?:the|these|those|my|some|no|both|other|an?|\d+) )
    [\w/-]+ ){{0,2}}{_KIND}"""
_PATH = r"(?:\w+/[\w*]*|\b\w+\.(?:py|[jt]sx?|go|rs|toml|json|ya?ml|md|lock)\b|(?<!\w)\.[a-z]{2,})"
_HERE = r"(?:(?:around )?here|(?:in|on|for) (?:this|our) (?:repo\w*|project|codebase|team))\b"

#: Whether a text is about the craft at all.
TECHNICAL = _re(rf"""\b(?:{_TOOL}|{_KIND}|(?:commit|merge|rebase|squash|deploy|branch|pr|ci
    |lint\w*|repo|codebase|changelog|lock ?file|venv|(?:to|on|off) (?:main|master)|api|db|database
    |schema|prod|staging)\b)
    |{_PATH}|xxx|\w\.\w\w|\w_\w""")
_NAMES_A_TOOL = _re(rf"\b{_TOOL}")
_LOCAL = _re(rf"\b{_HERE},? ?")
_NOT_THAT = _re(r"(?:,| and| but) (?:not|never) |\b(?:instead of|rather than) ")
#: The same grammar reports a fault: "logs go to stdout but I can't see them".
_FAULT = _re(r"""\b(?:but(?! not| never)|fail\w*|br[eo]ak\w*|broke\w*|crash\w*|missing|wrong
    |twice|seems?|currently|instead\W*$|was|were|why|somehow|nothing|empty|skipped|ignored
    |next (?!to)\w+|[a-z]{3,6}day|right\W*$)\b""")

_PRACTICE = _re(r"""we (?:(?:always|only|never|usually|all|don'?t|do not|ever) )*
    (?:(?P<chooses>use|prefer|follow)|write|keep|put|run|commit|push|merge|rebase|squash|deploy|ship
    |release|build|test|mock|lint|format|store|name|pin|vendor|tag|sign|review|branch|document|allow
    |require|avoid|manage|install|indent|(?:(?<=n't )|(?<=nt )|(?<=never ))do)
    [ ](?!(?:the|an?|it|them|into|out|up|each|[a-z]+ing) )""")
#: It ends the choice before it, which would otherwise stay in force.
_SWITCHED = _re(rf"""we(?:'ve| have)? (?:switched|moved|migrated) (?:from \w+ )?to {_TOOL}\W*$
    |we (?:now use {_TOOL}|use {_TOOL} now)""")
_PROJECT = _re(rf"""(?:(?:this|the|our) (?:repo\w*|project|codebase|team|monorepo)
    [ ](?:only )?(?:uses|follows|requires|is (?:built|managed|formatted|tested) (?:with|by))
    |it'?s(?= {_TOOL})|(?:this is|we're|we are) an?(?= {_TOOL} (?:project|repo|codebase))) """)
_BELONGS = _re(rf"""{_KINDS} (?:always |only |should |must )*(?:go|live|belong|stay|sit)(?:e?s)?
    [ ](?:in|into|under|next to|beside|alongside|at|through) """)
_REQUIRED = _re(rf"""(?=(?:all|any|new|pr|commit) ){_KINDS} (?:needs?|requires?|gets?)
    [ ](?!\w+ing\b|to |.* to )
    |{_KINDS} (?:always \w+ (?:an?|with)|(?:must|ha(?:ve|s) to) (?:be|have|use|start|end)) """)
_DONE_SO = _re(r"""(?:[a-z]+ ){1,3}(?:is|are) (?P<always>always |never |only )?
    (?:[a-z]+ed|kept|written|thrown|built|run)(?P<how> (?:as|in|with|under|via) )?""")
_VERBLESS = _re(rf"""(?:{_TOOL}|(?!(?:tests|docs|code), not){_KINDS})
    (?:(?: (?:in|at|on|with|under|for) [^,]+)?,? not \w
    |(?: everywhere| (?:on|for) everything| (?:in|on|for) (?:all|every) \w+)(?:,? please)?\W*$
    | in \w+case\b)
    |no (?!new |more |\w+(?:ed|ing) )(?:[\w-]+ ){{1,2}}
    (?:import|export|comment|number|style|variable|function|type|loop)s
    (?:,? please| in (?:[a-z]+ )?code)?\W*$""")
#: The contrast shows that it is meant: without one, "tests use fixtures" only describes.
_RATHER = _re(rf"{_KINDS} (?:use|get|take|start|end|follow|are [a-z]+ed)\b[^,]*, (?:not|never) ")
_WITH_A_TOOL = _re(rf"""(?:run|build|test|install|deploy|format|lint|manage|log)
    (?: {_KINDS})? (?:with|via|using|through) (?!the |an? |my )""")

_AREA = r"""(?:(?:the |our )?(?:[\w./-]+ ){1,2}(?:folder|dir|directory|branch|config)\b
    |(?:the )?(?:generated|vendored) \w+|(?:the )?lock ?file|[\w.-]+/(?!\w))"""
_PROTECTS = _re(rf"""leave {_AREA} alone|(?:(?:stay|keep) (?:out of|away from)|hands off) {_AREA}
    |{_AREA} (?:is|are) (?:off[- ]limits|frozen|not to be|read.only\W*$)""")
_NAGS = _re(r"""(?:you|u) (?:keep|always) (?:forget(?:ting)? to [a-z]+ (?!it\b)
    |(?=[a-z]+ing [^,]+, (?:use|stop|don'?t|we) ))
    |i(?:'ve| have)? (?:already |just )?(?:(?:told|asked) you|said) (?:not to|(?:to )?never|don'?t
    |to (?:always|stop)|(?:to )?use) (?!(?:\w+ )?(?:the|an?|it|my) (?!.*(?:folder|dir|lock)))
    |i (?:don'?t|do not|never) want (?:you|u) (?:to )?[a-z]+ (?!(?:the|an?|it|my) )
    |no more [^,]{3,30}, (?:just )?use """)
_EACH_TIME = _re(r"""(?:make sure|ensure|be sure|run|check|update|ask|read)\b[^,]*
    [ ](?:before|after|when) (?:(?:you|u) [a-z]+|[a-z]+ing) (?:an? |any)
    |(?:whenever|(?:every|each) time) (?:you|u) (?:change|edit|add|touch|update) [\w ./-]{3,40}
    [ ](?:run|regenerate|update|add|bump|rebuild)[ ]
    |if (?:you|u) (?:change|edit|add|touch) an?y? [\w ./-]{3,40}, (?:also )?(?:run|update|add)[ ]
    |only [a-z]+ (?:when|if|after) i (?:tell|ask|say)""")
_PERMITS = _re(r"""(?:you|u) (?:(?:don'?t|never) (?:need|have) to (?:ask|check with)(?: me)?
    [ ](?:before|to) [a-z]+|(?:can|may) [a-z]+(?=.* without asking)) (?!the |it\b|an? )""")
_NEEDS_FIRST = _re(r"(?:you|u) (?:need to|have to|must) .* before [a-z]+ing any")


def is_convention(text: str, corrects: bool) -> bool:
    """Of a masked sentence. `corrects`: the writer is objecting to what the agent just did."""
    is_local = bool(_LOCAL.search(text))
    text = _LOCAL.sub("", text).replace(" ,", ",")
    if len(text) > _LONGEST or _FAULT.search(text):
        return False
    if any(form.match(text) for form in (_PROTECTS, _NEEDS_FIRST, _SWITCHED)):
        return True
    if phrases.AT_HAND.search(_PROJECT.sub("", text)):
        return False
    is_technical, contrasts = bool(TECHNICAL.search(text)), bool(_NOT_THAT.search(text))
    names_a_tool = bool(_NAMES_A_TOOL.search(text))
    if practice := _PRACTICE.match(text):
        return is_technical or bool(practice["chooses"] and (is_local or corrects))
    if _PROJECT.match(text):
        is_named = is_local or not text.startswith("it")  # "It's node" may name a culprit.
        return contrasts or (is_named and (names_a_tool or corrects or " follows " in text))
    if done := _DONE_SO.match(text):
        is_a_kind = not phrases.DEFINITE.match(text)
        is_firm = done["always"] and done["how"] and is_technical
        if is_a_kind and (is_firm or (is_local and (contrasts or done["how"]))):
            return True
    if _WITH_A_TOOL.match(text):
        return contrasts
    if any(form.match(text) for form in (_NAGS, _EACH_TIME, _PERMITS)):
        return is_technical or "without asking" in text
    return any(form.match(text) for form in (_BELONGS, _REQUIRED, _VERBLESS, _RATHER))
