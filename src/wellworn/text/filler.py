"""Tells words that only keep a conversation going, such as "thanks, go ahead", from content."""

import re
from collections.abc import Container
from functools import cache

from wellworn.text.terms import fold

_MAX_CHARS = 200


def _any(listing: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in listing.split()) + ")"


_YES_OR_NO = _any(
    """y n yes+ yeah+ yea ya yep yup aye no+ nope nah sure correct right true exactly indeed agreed?
    absolutely definitely certainly of_course maybe perhaps probably never"""
)
_INTERJECTION = _any(
    """o+k+ okay+ okey k+ alright alrighty a+h+ a+ha o+h+ o+ h+m+ m+h*m+ u+m+ u+h+ e+r+m* eh huh
    ugh+ meh o+ps whoops wo+w+ whoa woo+ woohoo ya+y aw+ phew yikes argh+ damn dang omg gosh geez
    (?:ha|he|ah){2,}h? ha hah heh lo+l lmao rofl xd brb afk gtg ttyl idk np nvm lgtm sgtm ack
    hi+ hello+ hey+ heya hiya howdy yo sup greetings bye+ goodbye goodnight cya ciao farewell
    thanks? thankyou thx thanx tnx ty tysm ta cheers kudos bravo congrats congratulations
    appreciated? grateful welcome please pls plz kindly sorry apologies pardon whatever anyways?
    gotcha roger noted understood acknowledged approved confirmed bingo
    gracias merci danke dank grazie obrigad[oa] hola bonjour hallo vale oui ja nein
    спасибо привет да нет хорошо ок (?:非常)?[感谢]谢你? 晚安 好的? 你好 嗯+ 继续
    ありがとう(?:ございます)? はい 네"""
)
_PRAISE = _any(
    """good great perfect nice excellent awesome amazing brilliant wonderful fantastic lovely
    beautiful superb splendid terrific fabulous cool sweet neat fine fair reasonable interesting
    helpful useful clear better best funny hilarious impressive glad happy ready done finished"""
)
_GO_ON = _any("continue continuing proceed resume retry stop wait pause cancel skip undo next")
# These say nothing beside one of the words above, but alone they may be a title or a question.
_GLUE = _any(
    """a an the i i'm im i'll i've me we we're us you u you're youre you've you'll your it it's its
    that that's thats this these those there here is am are was be been do does did done will would
    can could should have has had not don't dont and but or so then now just very really much too
    all both also again for to of with on in as at about still quite pretty super totally well
    actually though lot lots ton bunch million many everything everyone anything else more enough
    let's lets think guess suppose hope mate man dude buddy friend folks guys team claude
    muchas mil vielen schon beaucoup muito большое"""
)
_TIME_OFF = _any("morning afternoon evening night day weekend week one")
_SET_PHRASE = _any(
    rf"""
    (?:have_an?_)?{_PRAISE}_(?:{_TIME_OFF}|job|work|stuff|idea|point|call|catch|plan|luck|question)
    ^(?:morning|evening|night)(?:_night)? (?:sounds?|looks?|seems?|feels?)(?=_\w)(?:_like_a_plan)?
    (?:that|it|this)_(?:works|worked|helps|helped|did_it|did_the_trick|fixed_it) works_for_me
    makes?_(?:\w+_)?sense go_(?:ahead|on|for_it) ^go$ let'?s_(?:go|start|begin|do_(?:it|this|that))
    (?:keep|carry|move|moving)_(?:on|going|at_it|it_up) (?:do|got|get|ship|love|like|nailed)_it
    (?:try|say_that|come)_again one_more_time where_you_left_off will_do i_(?:see|know|understand)
    i_don'?t_(?:know|mind|care) (?:good|nice|glad|happy)_to_(?:know|hear|help|meet_you|see_you)
    no_(?:problem|prob|worries|rush|need|idea|way) not_(?:yet|now|really|bad) never_?mind
    forget_(?:it|that|about_it) my_(?:bad|mistake|pleasure) any_?time you_(?:bet|rock) sure_thing
    (?:for|appreciate)_(?:all_)?(?:the|your)_\w+ for_(?:\w+ing|today|now) (?:big|great)_help
    (?:hold|hang)_on (?:one|a|give_me_a|just_a)_(?:sec|second|moment|minute|min) be_right_back
    (?:i'?m|i_am)_back (?:see|talk_to|catch)_(?:you|ya)(?:_(?:later|soon|tomorrow|around))?
    (?:talk|speak|chat)_(?:later|soon|tomorrow) take_care sleep_well that'?s_(?:all|it) all_set
    nothing(?:_else|_much)? up_to_you your_call (?:are_)?you_(?:still_)?there anyone_there
    how_(?:are|r)_(?:you|u|things)(?:_doing)?(?:_today)? how'?s_(?:it_going|everything|your_day)
    anything_else same_here why_not couldn'?t_agree_more guten_(?:morgen|tag|abend)
    buen[oa]s_(?:dias|noches) what'?s_up ^(?:test|testing|ping)(?:_test|_testing|_[123]+)*$
    let_me_know(?:_if_(?:you|there)(?:_\w+|'\w+){{1,7}})?
    (?:how_)?(?:can|may)_i_(?:help|assist)(?:_you)?(?:_with)?(?:_today)?
    """
)
_FILLER = rf"(?:{_SET_PHRASE}|{_YES_OR_NO}|{_INTERJECTION}|{_PRAISE}|{_GO_ON})(?![\w'])"
_WORD = re.compile(r"\w+(?:'\w+)*")


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Not compiled in advance, to spare the time of commands that never search."""
    return re.compile(_FILLER), re.compile(_GLUE)


def is_filler(text: str, names: Container[str] = ()) -> bool:
    """Whether it has no content: only greetings, thanks, assent, praise, "go on" or punctuation.

    `names` are those, folded, by which it may address someone.
    """
    if len(text) > _MAX_CHARS:
        return False
    said = " ".join(_WORD.findall(fold(text)))
    filler, glue = _patterns()
    place, has_filler = 0, False
    while place < len(said):  # Most texts show content within a word or two.
        if found := filler.match(said, place):
            place, has_filler = found.end() + 1, True
            continue
        word = said[place:].partition(" ")[0]
        if word not in names and not glue.fullmatch(word):
            return False
        place += len(word) + 1
    return has_filler or not said


def is_answer(text: str) -> bool:
    """Whether filler would answer a question: it says yes or no, or gives a verdict."""
    answer = rf"\b(?:{_YES_OR_NO}|{_PRAISE}|{_GO_ON}|ok|okay|go ahead|do it|not (?:yet|really))\b"
    return re.search(rf"{answer}(?! (?:problem|worries|to help))", fold(text)) is not None
