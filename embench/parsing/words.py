"""Text as a list of words in a standard form, so that "turns to the left" can be compared with "Turn left"."""

import functools
import re
from typing import NamedTuple

from embench.parsing.number_words import NUMBER_WORDS

_WORD = re.compile(
    r"(?:(?<![\w)°%])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?i:zig[- ]zag\w*|(?:counter|anti)[- ]clockwise)"
    r"|[A-Za-z]+(?:'[a-z]{1,2}\b)?|[^\W\d_]|[%+<>=°√^/]"
)
# Words that a reply may add to an option's text, or leave out of it.
_FILLERS = frozenset({"a", "an", "the", "and", "then", "to", "my", "your", "his", "her", "their", "its", "的", "了"})
_SPELLINGS = {
    "°": "degree degrees circ 度",
    "%": "percent",
    "√": "sqrt",
    "π": "pi",
    "m": "meter meters metre metres 米",
    "cm": "centimeter centimeters centimetre centimetres",
    "ft": "foot feet",
    "center": "centre central middle",
    "sid": "edge edges perimeter",
    "circl": "circular",
    "rectangl": "rectangular",
    "triangl": "triangular",
    "zigzag": "zigzagging zigzagged",
    "plac": "spot",
    "gray": "grey",
    "further": "farther",
    "closer": "nearer",
    "go": "goes going went",
    "counterclockwis": "anticlockwise",
}
_STANDARD = {spelling: word for word, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_STANDARD |= {name: str(number) for number, name in enumerate(NUMBER_WORDS)}
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ly|ed|es|(?<!s)s|e)$")


class Word(NamedTuple):
    form: str
    start: int
    end: int


def is_number(form: str) -> bool:
    return form[-1].isdecimal()


@functools.lru_cache(maxsize=4096)
def _standard_form(word: str) -> str:
    if is_number(word):
        digits = word.replace(",", "")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    word = re.sub("[- ]", "", word.lower())
    return _STANDARD.get(word) or _ENDING.sub("", word.removesuffix("'s"))


def words_of(text: str, keep_fillers: bool = False) -> list[Word]:
    """The words, numbers and signs of a text. Each Chinese character is a word.

    A capital that follows a word, as in "Point A", is a label. It keeps its case, and is no article.
    """
    words = []
    for match in _WORD.finditer(text):
        word = match[0]
        if word == "A" and text[max(0, match.start() - 2) : match.start()].strip().isalpha():
            words.append(Word(word, *match.span()))
        elif keep_fillers or word.lower() not in _FILLERS:
            words.append(Word(_standard_form(word), *match.span()))
    return words
