"""The words that mark denial, mood and person, and those that say too little to need evidence.

English is covered best, then German, Spanish, French and Chinese. All are folded: no capitals and
no accents. An underscore joins the words of a phrase.
"""

import re
from enum import Enum, auto

from wellworn.facts.extractor.patterns import word_list
from wellworn.text.details import NEGATIONS
from wellworn.text.english import word_set
from wellworn.text.terms import fold, terms

#: Chinese and Japanese, which are read one character at a time.
UNSPACED = "\u3041-\u30ff\u3400-\u9fff"


class Cue(Enum):
    NOT = auto()
    NOT_AFTER = auto()  # It follows the verb that it denies.
    INSTEAD = auto()  # It denies only the next thing.
    AVERSE = auto()
    AVERSE_AFTER = auto()  # "A nut allergy".
    ENDED = auto()
    INTENDED = auto()
    WISHED = auto()
    DOUBTED = auto()  # It reaches the whole clause.
    IDIOM = auto()  # It only looks like one of the others.


# What a fact must speak of to be ended by these words, if the message does not name it.
_ENDINGS = {
    "work job employ employer manager": """resigned quit quitting left leaving retired fired sacked
        laid_off redundant let_go handed_in last_day last_shift gekundigt 辞""",
    "partner girlfriend boyfriend wife husband spouse married engaged dating relationship": """
        broke_up broken_up split_up separated divorce divorced dumped not_together
        are_done we're_done are_over it's_over called_it_off getrennt 分手""",
    "live home flatmate": "moved_out moved_away evicted",
    "study student university degree school": "graduated dropped_out",
    "own drive car": "sold rid_of gave_away stolen verkauft vendi vendio vendu",
    "injury pain broken ill": "healed recovered cured",
}

_CUES = {
    Cue.NOT: " ".join(NEGATIONS)
    + """ unable neither ne ni sin sans tampoco nope declined rejected refused turned_down failed
    lacks 不 没 沒 无 未""",
    Cue.NOT_AFTER: """disabled switched_off turned_off is_off nicht nie niemals niet ない ません
    なかった 않아요 않습니다 않는다""",
    Cue.INSTEAD: "instead_of rather_than except apart_from other_than unlike statt",
    Cue.AVERSE: """hate hates hated dislike dislikes detest detests loathe loathes despise
    despises avoid avoids avoiding allergic intolerant afraid scared terrified fear fears
    sick_of tired_of skip skipped skipping steer_clear stay_away abstains banned forbidden
    hasse hasst odio odia deteste allergisch alergico alergica allergique alergia 讨厌""",
    Cue.AVERSE_AFTER: "allergy allergies intolerance phobia free 过敏",
    Cue.ENDED: " ".join(_ENDINGS.values())
    + """ goodbye farewell written_off
    stepped_down cleared_up is_over no_longer no_more used_to former formerly previously ex
    stopped stop gave_up given_up giving_up cut_out dropped ditched scrapped abandoned removed
    ripped_out cancelled canceled ended finished died passed_away dead gone packed_in off_the
    off_the_table been_off clean_off came_off gone_off me_off moved_off swapped replaced
    deprecated decommissioned fell_through expired shut_down aufgehort gestorben deje dejo arrete
    quitte 戒""",
    Cue.INTENDED: "will gonna going_to about_to werde wird voy_a va_a vais",
    Cue.WISHED: """would could might should want wants wanted wanting wanna wish wishes hope
    hopes hoping plan_to plans plan_on planning planned intend intends aim_to aims aiming
    considering considers idea_of thinking_of thinking_about thought_about tempted dream dreams
    dreaming need_to needs_to ought supposed_to meant_to meaning_to looking_for looking_to
    looking_into saving_for saving_up goal if unless whether suppose supposing assuming assume
    assumes imagine wonder wonders wondering not_sure unsure nearly almost pretend pretended
    doubt told_me_to tells_me_to telling_me_to suggested recommended advised mochte wurde wenn
    buscando busco suche cherche si quiero quiere quisiera gustaria ojala aimerais aimerait
    voudrais voudrait veux veut 想 打算 希望 如果 要是 たい""",
    Cue.DOUBTED: """maybe perhaps possibly someday some_day one_day hopefully ideally rumour
    rumor in_my_novel in_my_story in_my_dream in_the_game vielleicht quizas tal_vez peut-etre 可能
    也许""",
    Cue.IDIOM: """can't_get_enough can't_wait can't_believe can't_stop can't_help don't_mind
    doesn't_mind not_only not_just no_idea no_doubt not_gonna_lie never_been_happier never_miss
    wouldn't_miss never_misses couldn't_be nothing_but nothing_beats nothing_like free_time for_free
    feel_free almost_every nearly_every almost_always dream_job dream_come 不错 不过""",
}


def _phrase(written: str) -> tuple[str, ...]:
    return tuple(re.findall(rf"[{UNSPACED}]|[^_{UNSPACED}]+", fold(written)))


CUES = {_phrase(phrase): cue for cue, listing in _CUES.items() for phrase in listing.split()}
LONGEST_CUE = max(map(len, CUES))


def _stems(listing: str) -> frozenset[str]:
    return frozenset(terms(listing))


ENDS = {
    _phrase(phrase): _stems(topic)
    for topic, phrases in _ENDINGS.items()
    for phrase in phrases.split()
}

# Clauses

CONDITIONS = word_set("if unless whether wenn si")
JOINS = word_set("and und y et e")
OPENS_A_CLAUSE = (CONDITIONS | JOINS).union(
    word_set("but so because though although while whereas since when which aber weil pero mais")
)
AUXILIARIES = word_set("is are am was were do does did can could would will should have has had")
OPENS_A_QUESTION = AUXILIARIES | word_set("what what's which where who why how when any")
YES = word_set("yes yeah yep yup sure correct right exactly absolutely definitely ja si oui 对 是")
NO = word_set("no nope nah not never nein non 不 没")

# People

I_WORDS = word_set("i i'm im i've ive i'd i'll ich je yo eu io я 我 私")
WE_WORDS = word_set("we we're we've we'd we'll me us wir nous nosotros мы")
MY = word_set("my our mein meine meinen meinem meiner unser unsere mi mis mon ma mes мой моя")
YOU = word_set("you you're you've you'd you'll your 你")
THEY = word_set("he he's she she's they they're they've who who's er ella elle 他 她")
IT = word_set("it it's that's this there")
NAMES_FOR_USER = (
    r"(?:(?:the|der|die|des|dem|den|el|la|del|o|a) |l')?"
    r"(?:user|gebruiker|(?:be)?nutzer(?:in|s)?|usu[aá]ri[oa]|utilisat(?:eur|rice)|utente)"
    r"|пользователь|用户|ユーザー|사용자[는가]?"
)
#: Each group is one relation.
KIN = {
    word: group.split()[0]
    for group in """
    mother mum mom mama mommy mummy, father dad papa daddy, grandmother grandma gran granny nan,
    grandfather grandpa grandad, sister sis, brother bro, son boy, daughter girl, aunt auntie,
    uncle, niece, nephew, cousin, wife, husband hubby, girlfriend gf, boyfriend bf, child
    children kid kids, manager boss supervisor, flatmate roommate housemate, colleague coworker,
    neighbour neighbor, friend mate buddy pal
    """.split(",")  # noqa: SIM905
    for word in group.split()
}
KIN_STEMS = _stems(" ".join(KIN.values()))
OTHERS = word_set("""
    people ex character everyone everybody someone somebody mutter vater schwester bruder tochter
    sohn frau mann freund freundin madre padre hermana hermano hija hijo esposa marido amigo
    amiga mere pere soeur frere fille fils femme mari 妈 爸 姐 妹 哥 弟 儿 女 孩 老 朋
""").union(KIN, *map(word_list, ("household", "kin")))

# Relations, and words that need no evidence

LIKING = _stems("like love enjoy adore fan favourite favorite fond passionate keen prefer")
WELCOMING = _stems("eat tolerate")
#: These may tell of a wish, in a claim.
HEDGES = _stems("prefer need interested ask seek look may likely think determined eager")
#: How a claim ties its subject to a value. A message often leaves this to be understood.
RELATIONS = LIKING | _stems("""
    live reside base move work employ job own keep hold use run take eat drink play speak go make
    give pay earn drive wear see follow attend start begin become name call set need require allow
    listen host write build store responsible old age year person new current recent now still
    regular usual often always every daily mostly really only around approximately per long time
    feel find believe think value consider interested mention say express experience involve
    project team file include support one must getting goes travel stay practice kind type
    medication diet activity problem issue ago
    woont werkt wohnt lebt arbeitet heisst spricht besitzt vive trabaja tiene habla habite
    travaille parle mora trabalha lavora живет работает 住 工 作 喜 欢 叫
""")
FOREIGN = word_set("""
    hat habe ist bin sind ein eine einen einem einer der die das den dem des sein seine seinen ihr
    ihre ihren bei mit von zu im als nach aus est sa ses un une le la les de du es esta su sus
    el en una del con como para por los las em um uma na da di il в на и у 对 个 很 也 ich je
""")
FUNCTION_WORDS = FOREIGN | word_set("""
    over under up down out off back through via more most other others during myself himself
    herself themselves
""")

#: If a message has only one of these, a claim cannot make it into the relation before it.
FALLS_SHORT = {
    stem: _stems(short)
    for relation, short in {
        "work employ": "interview apply application offer",
        "live reside": "visit holiday vacation trip conference weekend fly flight",
        "speak": "learn lesson",
        "own": "rent borrow",
    }.items()
    for stem in terms(relation)
}

# Change

CHANGES = _stems("""
    move switch change upgrade downgrade migrate bump raise lower increase reduce push rename
    relocate transfer
""")
MOVING = _stems("move relocate emigrate settle")
BEGINNINGS = _stems("start begin first join new buy adopt hire")
WHEN = word_set("""
    last yesterday today tonight morning night week weekend month year ago now
    good finally amicably recently
""")
#: Whoever does one of these is still there afterwards.
LEAVING = word_set("quit quitting left leaving retired resigned stopped graduated finished")
RESUMING = word_set("now again back started after turns")
#: Each tells of something that is done without, and so agrees with a denial of that.
ABSTAINING = word_list("diet") | word_set("sober teetotal single childless")
CHOOSING = _stems("prefer choose pick decide")
