"""Rewrites in digits the values that a reply gives in words: numbers, fractions, times and compass bearings."""

import re

from embench.parsing.traced import Traced

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
NUMBER_WORDS = [*_WORDS.split(), "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: value for value, word in enumerate(NUMBER_WORDS)} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS)
}
_DENOMINATORS = {
    **{"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5},
    **{"sixth": 6, "eighth": 8, "tenth": 10, "sixteenth": 16},
}
_CHINESE_DIGITS = "零一二三四五六七八九十"

_DIGIT = "|".join(NUMBER_WORDS[:10])
_TEN_OR_MORE = rf"(?:{'|'.join(_TENS)})(?:[- ](?:{_DIGIT})\b)?|{'|'.join(NUMBER_WORDS[10:])}"
_BELOW_100 = rf"(?:{_TEN_OR_MORE}|{_DIGIT})\b"
_BELOW_1000 = rf"(?:(?:a|{_BELOW_100})[ -]hundred(?:[ -](?:and )?{_BELOW_100})?|{_BELOW_100})"
_NUMBER = re.compile(
    rf"\b(?P<whole>(?:a|{_BELOW_1000}) thousand(?:,? (?:and )?{_BELOW_1000})?|{_BELOW_1000})"
    rf"(?: point(?P<decimals>(?: {_BELOW_100}){{1,8}}))?",
    re.IGNORECASE,
)
_PRONOUN_BEFORE = re.compile(r"\b(?:no|this|that|which|a|each|any|the(?: \w+)?) $", re.IGNORECASE)
_PRONOUN_AFTER = re.compile(r" (?:of|might|could|can|may|would|should|must|is|more)\b")

_FRACTION = re.compile(
    rf"\b(?P<top>an?|\d{{1,2}})[ -](?P<bottom>{'|'.join(_DENOMINATORS)})s?\b"
    r"|\b(?<!upper )(?<!lower )(?<!first )(?<!second )(?<!left )(?<!right )(?<!top )(?<!bottom )"
    r"(?P<bare>half|quarter)(?:[ -]?way\b(?! (?:between|from|to|through|along)))?\b(?![ -]?way)"
    r"|(?P<chinese_half>一半|半(?=箱|满|格))",
    re.IGNORECASE | re.ASCII,
)
_CHINESE_FRACTION = re.compile(rf"([{_CHINESE_DIGITS}])分之([{_CHINESE_DIGITS}])")
_BARS = re.compile(r"(?<=\d) (?:bars? )?(?:out )?of (?=\d{1,2} (?:bars|segments))")
_LEVEL = re.compile(r"(?:^|(?<=: )|(?<= is ))(?:(?P<full>full)|empty)(?: tank)?(?=\.?$)", re.IGNORECASE | re.MULTILINE)
_ANGLE = r"(?P<angle>\d{1,2}(?:\.\d{1,3})?) ?(?:°|deg(?:rees)?)"
_POINT = "[NESW]|(?i:north|east|south|west)"
_BEARINGS = (
    re.compile(rf"\b(?P<start>{_POINT}) ?{_ANGLE} ?(?P<towards>{_POINT})\b(?![ -]?(?i:east|west))"),
    re.compile(rf"(?<![\d.]){_ANGLE} (?P<towards>{_POINT}) of (?P<start>{_POINT})\b"),
)
_POINT_BEFORE_ANGLE = re.compile(r"\b[NSEW]{1,3}(?=\d{1,3}(?:\.\d{1,3})? ?°)")

_HOUR = rf"(?P<hour>{'|'.join(NUMBER_WORDS[1:13])})"
_SPOKEN_TIME = re.compile(
    rf"(?<!ty[ -])\b{_HOUR}[ -](?:oh?[ -](?P<digit>{_DIGIT})|(?P<minutes>{_TEN_OR_MORE}))\b", re.IGNORECASE
)
_MINUTES_TO = re.compile(rf"(?<!from )\b({_BELOW_100}) (?:to|till|before) (?={_HOUR}\b)", re.IGNORECASE)
_CHINESE_TIME_FIELD = re.compile(rf"[{_CHINESE_DIGITS}两]{{1,3}}(?=[点分秒])")
_TWELVE = re.compile(r"\b(?:12(?::00)? )?(?:(?P<noon>noon|midday)|midnight)\b", re.IGNORECASE)


def _whole_number(words: str) -> int:
    thousands = 0
    value = 0
    for word in re.findall("[a-z]+", words.lower()):
        if word == "thousand":
            thousands, value = 1000 * (value or 1), 0
        elif word == "hundred":
            value = 100 * (value or 1)
        else:
            value += _VALUES.get(word, 0)
    return thousands + value


def _number(match: re.Match[str]) -> str:
    text, start, end = match.string, match.start(), match.end()
    is_one = match[0].lower() == "one" and not text.startswith("-", end)
    if is_one and (_PRONOUN_BEFORE.search(text, max(0, start - 20), start) or _PRONOUN_AFTER.match(text, end)):
        return match[0]
    whole = _whole_number(match["whole"])
    decimals = "".join(str(_whole_number(part)) for part in re.findall(_BELOW_100, (match["decimals"] or "").lower()))
    return f"{whole}.{decimals}" if decimals else str(whole)


def _fraction(match: re.Match[str]) -> str:
    if match["chinese_half"]:
        return "1/2"
    top = match["top"] if match["top"] and match["top"].isdigit() else 1
    return f"{top}/{_DENOMINATORS[(match['bottom'] or match['bare']).lower()]}"


def _chinese_fraction(match: re.Match[str]) -> str:
    bottom, top = map(_CHINESE_DIGITS.index, match.groups())
    return f"{top}/{bottom}"


def _bearing(match: re.Match[str]) -> str:
    """A bearing such as S30°E, in degrees clockwise from north."""
    start, towards = (90 * "NESW".index(match[name][0].upper()) for name in ("start", "towards"))
    direction = {90: 1, 270: -1}.get((towards - start) % 360)
    if direction is None:
        return match[0]
    return f"{(start + direction * float(match['angle'])) % 360:g}°"


def _spoken_time(match: re.Match[str]) -> str:
    return f"{_whole_number(match['hour'])}:{_whole_number(match['digit'] or match['minutes']):02}"


def _chinese_time_field(match: re.Match[str]) -> str:
    tens, ten, ones = match[0].replace("两", "二").rpartition("十")
    value = _CHINESE_DIGITS.index(ones[-1]) if ones else 0
    if ten:
        value += 10 * _CHINESE_DIGITS.index(tens[-1] if tens else "一")
    return str(value)


def numbers_in_digits(text: Traced) -> Traced:
    """The text with "two and a half" as "2 and 1/2", "N45°E" as "45°", and so on."""
    text = text.sub(_NUMBER, _number)
    text = text.sub(_FRACTION, _fraction)
    text = text.sub(_CHINESE_FRACTION, _chinese_fraction)
    text = text.sub(_BARS, "/")
    if not any(map(str.isdigit, text.text)):
        text = text.sub(_LEVEL, lambda match: "1" if match["full"] else "0")
    for pattern in _BEARINGS:
        text = text.sub(pattern, _bearing)
    return text.sub(_POINT_BEFORE_ANGLE, "")


def times_in_digits(text: Traced) -> Traced:
    """The text with "four forty-six" as "4:46", "five to three" as "5 minutes to 3", and so on."""
    text = text.sub(_SPOKEN_TIME, _spoken_time)
    text = text.sub(_MINUTES_TO, r"\1 minutes to ")
    text = text.sub(_NUMBER, _number)
    text = text.sub(_CHINESE_TIME_FIELD, _chinese_time_field)
    return text.sub(_TWELVE, lambda match: "12:00" if match["noon"] else "0:00")
