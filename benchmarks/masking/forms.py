"""Made-up texts that hold a credential. Values come from a seed, so that none is committed.

A form is a line of a file beside this one. ⏎ is a line break, ␍ a carriage return, ⇥ a tab and ␛ an
escape. A value is «a» letters and digits, «h» hex, «b» Base64, «u» upper case, «p» with
punctuation, «l» lower-case letters, «m» letters of both cases or «d» digits; a number after the
letter gives its length. «i» is a UUID, «w» what a person would choose, «n» two words run together,
and «s» four words with spaces between.
"""

import random
import re
import string
import uuid
from pathlib import Path

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "h": "0123456789abcdef",
    "b": _ALPHANUMERIC + "+/",
    "u": string.ascii_uppercase + string.digits,
    "p": _ALPHANUMERIC + "!#$%&()*+,-.;=?@^_~",
    "l": string.ascii_lowercase,
    "m": string.ascii_letters,
    "d": string.digits,
}
_WORDS = re.findall(
    r"\w+",
    "tiger Maple winter Harbor violet Rocket pepper Lantern monkey Dragon sunshine Coffee jazz"
    " Falcon banana Shadow guitar Phoenix cookie Summer blue Wizard pumpkin Oslo staple Ninja",
)
_PIECE = 6


def load(name):
    """The rules were fitted to the forms of "tuning". Never fit them to those of "held-out"."""
    return Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()


def filled(form, seed):
    """The text, and the values in it."""
    chance, values = random.Random(f"{seed}{form}"), []

    def value(slot):
        if slot[1] == "w":
            made = f"{chance.choice(_WORDS)}{chance.randrange(10, 2030)}{chance.choice(['', '!'])}"
        elif slot[1] == "n":
            made = "".join(chance.sample(_WORDS, 2)).lower()
        elif slot[1] == "s":
            made = " ".join(chance.sample(_WORDS, 4)).lower()
        elif slot[1] == "i":
            made = str(uuid.UUID(int=chance.getrandbits(128)))
        else:
            made = "".join(chance.choices(_ALPHABETS[slot[1]], k=int(slot[2] or 24)))
        values.append(made)
        return made

    text = form.translate(str.maketrans("⏎␍⇥␛", "\n\r\t\x1b"))
    return re.sub(r"«([a-z])(\d*)»", value, text), values


def is_missed(mask, form, seed):
    """Whether any six characters in a row of a value are left."""
    text, values = filled(form, seed)
    masked = mask(text)
    return any(v[i : i + _PIECE] in masked for v in values for i in range(len(v) - _PIECE + 1))
