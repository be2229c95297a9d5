"""Which of the numbers in a reply's prose is the count, length or area that was asked for.

Such prose goes through parts, sides and things that give the scale, so it is weighed unlike an instrument's reading.
"""

import re
from enum import IntEnum

from embench.parsing.evidence import Evidence, Rule
from embench.parsing.lengths import METRES, SQUARE_METRES, converted, is_same_size, symbol_of
from embench.parsing.quantities import Quantity
from embench.parsing.reading_cues import HEDGE, Standing, sentence_around, standing
from embench.parsing.readings import Reader, Readings

_ASKS_COUNT = re.compile(r"\bhow many\b|\bnumber of\b", re.IGNORECASE)
_ASKS_LONGEST = re.compile(r"\b(?:longest|largest) (?:dimension|side)\b", re.IGNORECASE)
_ASKS_DISTANCE = re.compile(r"\bhow far\b|\bdistance\b", re.IGNORECASE)

_RESULT_BEFORE = re.compile(
    r"\b(?:total(?:s|l?ing)?|altogether|overall|in all|combined|final|the (?:count|number))\b"
    rf"|\b(?:i|my)\b.{{0,20}}\b(?:estimate|guess|say|go with)\b|={HEDGE}$|[总一]共",
    re.IGNORECASE,
)
# What follows these is the result only if it is of the right thing, unlike in "so the table seats 8".
_INFERS = re.compile(r"\b(?:so(?! far)|therefore|thus|hence|giv(?:es|ing)|mak(?:es|ing))\b|因此|所以", re.IGNORECASE)
_TOTAL_AFTER = re.compile(r"(?: [a-z]+){0,2}? (?:in total|total|altogether|in all)\b(?! of)", re.IGNORECASE)
_NEXT_PART = re.compile(r"[^:(\d]*(?:,|\band|\bplus) \d")
_NAMES_THE_ASKED = re.compile(r"\b(?:distance|longest|largest|(?:the|an|its|floor|room's) area)\b|^\W*area\b", re.I)
_APART = re.compile(r" (?:apart|away)\b", re.IGNORECASE)
_MORE = re.compile(r" more\b", re.IGNORECASE)
_WHOLE_COUNT = re.compile(r" \w+(?::| (?:\w+ )?in (?:the|this) (?:room|video|scene)(?! \w))", re.IGNORECASE)
_ADDS_MORE = re.compile(r"\b(?:more|another|also|additional|plus)\b", re.IGNORECASE)
_PART_OF_IT = re.compile(r"\b(?:including|of which|of them) $", re.IGNORECASE)

_SIDE_AFTER = re.compile(
    r" (long|wide|high|tall|deep|in (?:length|width|height|depth))\b(?! (?!and\b|by\b|x\b|with\b)[a-z])", re.I
)
_SIDE_BEFORE = re.compile(r"\b(length|width|height|depth)\b", re.IGNORECASE)
_TIMES = re.compile(r" ?(?:[x×]|by) ?")
_SUBJECT = re.compile(
    r"\b(?:the|an?) ((?:[\w'-]+,? ){1,3}?)(?:(?:behind|beside|near|next to|by) (?:\w+ ){1,2})?"
    r"(?:is|are|measures|looks|appears|seems|stands|seats|takes|must be)\b"
    r"|\b([\w']+) (?:length|width|height):",
    re.IGNORECASE,
)
_FROM = re.compile(r"(?: away)? from the ((?:\w+ ?){1,2})", re.IGNORECASE)
_PLURAL = re.compile(r" (?!(?:others|ones|across|sets|pairs|towards)\b)([a-z]{3,})s\b", re.IGNORECASE)
_NAMES_NOTHING = frozenset({"the", "this", "that", "which", "and", "are"})


class _Role(IntEnum):
    """What a number is to the question."""

    # A step of the working, or another kind of quantity.
    NONE = 0
    # It stands in brackets, or belongs to a thing that the question does not name.
    REMARK = 1
    OFFERED = 2
    # Its clause names what was asked for: "the distance is".
    NAMED = 3
    # It follows "so" or "=", or is called the total.
    RESULT = 4


class EstimateReader(Reader):
    """Markers and lone values count as for any reading. `unit` is the one that the question asks for, if any."""

    def __init__(self, text: str, question: str, unit: str | None) -> None:
        super().__init__(text, is_clock=False, listed=[unit] if unit else [])
        self.words = set(re.findall("[a-z]{3,}", question.lower())) - _NAMES_NOTHING
        self.asks_count = not unit and bool(_ASKS_COUNT.search(question))
        self.asks_area = unit in SQUARE_METRES
        self.asks_longest = bool(_ASKS_LONGEST.search(question))
        self.asks_distance = bool(_ASKS_DISTANCE.search(question))
        self.previous = dict(zip(self.quantities[1:], self.quantities, strict=False))
        self.next = dict(zip(self.quantities, self.quantities[1:], strict=False))

    def _lead(self, quantity: Quantity) -> str:
        """The words of its sentence since the number before it."""
        start, _ = sentence_around(self.text, quantity.start)
        previous = self.previous.get(quantity)
        return self.text[max(start, previous.end if previous else 0) : quantity.start]

    def _rest(self, quantity: Quantity) -> str:
        return self.text[quantity.end : sentence_around(self.text, quantity.end)[1]]

    def _is_in_product(self, quantity: Quantity) -> bool:
        """Whether it is one of the sides in "120 x 60 x 75 cm"."""
        following = self.next.get(quantity)
        is_followed = following and _TIMES.fullmatch(self.text, quantity.end, following.start)
        return bool(is_followed or _TIMES.fullmatch(self._lead(quantity))) and "=" not in self._rest(quantity)

    def _side(self, quantity: Quantity) -> str | None:
        """The word that makes it one side of a thing, such as "wide"."""
        if word := _SIDE_AFTER.match(self.text, quantity.end) or _SIDE_BEFORE.search(self._lead(quantity)):
            return word[1].lower()
        return f"side at {quantity.start}" if self._is_in_product(quantity) else None

    def _is_in_question(self, name: str) -> bool:
        return any(word.removesuffix("s") in name.lower() for word in self.words)

    def _has_another_subject(self, words: str) -> bool:
        """Whether the last clause is about a thing that the question does not name, as in "the door is"."""
        subjects = [match[1] or match[2] for match in _SUBJECT.finditer(words)]
        return bool(subjects) and not self._is_in_question(subjects[-1])

    def _counts_another_thing(self, quantity: Quantity) -> bool:
        """Whether it counts tables where chairs are asked for, or paces where a length is."""
        plural = _PLURAL.match(self.text, quantity.end)
        if not plural or quantity.unit or quantity.value == 1:
            return False
        return not self._is_in_question(plural[1])

    def _is_set_aside(self, quantity: Quantity) -> bool:
        if self.asks_area and symbol_of(quantity.unit) in METRES:
            return len(self.quantities) > 1 or bool(self._side(quantity))  # A lone "20 meters" is a slip.
        origin = _FROM.match(self.text, quantity.end) if self.asks_distance else None
        if origin and (not self._is_in_question(origin[1]) or self._has_another_subject(self._lead(quantity))):
            return True
        if self.asks_longest and self._is_in_product(quantity):
            return False
        lead = self._lead(quantity)
        previous = self.previous.get(quantity)
        if previous and {previous, quantity} <= self.hedged and self._standing(previous) == Standing.ASIDE:
            return True
        # On an instrument, these words would make it a step between two readings.
        if (_MORE if self.asks_count else _APART).match(self.text, quantity.end):
            return standing(self.text[: quantity.end], quantity, is_clock=False) == Standing.ASIDE
        if self.asks_distance and self._side(quantity) and not _NAMES_THE_ASKED.search(lead):
            return True
        return self._standing(quantity) == Standing.ASIDE or bool(_PART_OF_IT.search(lead))

    def _is_named(self, quantity: Quantity) -> bool:
        if self.asks_count:
            return bool(_WHOLE_COUNT.match(self.text, quantity.end)) and not _ADDS_MORE.search(self.text, quantity.end)
        return bool(_NAMES_THE_ASKED.search(self._lead(quantity)) or _APART.match(self.text, quantity.end))

    def _is_result(self, quantity: Quantity) -> bool:
        lead, rest = self._lead(quantity), self._rest(quantity)
        if _TOTAL_AFTER.match(rest) or lead.endswith("total of "):
            return True
        is_a_part = _NEXT_PART.match(rest) if self.asks_count else self._side(quantity)
        if is_a_part:
            return False
        if _RESULT_BEFORE.search(lead):
            return True
        inference = _INFERS.search(lead)
        if not inference or self._has_another_subject(lead[inference.end() :]):
            return False
        if not self.asks_count:
            return True
        counted = " ".join(rest.split()[:2])
        return quantity not in self.next and (not counted or self._is_in_question(counted))

    def _role(self, quantity: Quantity) -> _Role:
        if self._is_set_aside(quantity):
            return _Role.NONE
        before = self.text[sentence_around(self.text, quantity.start)[0] : quantity.start]
        if before.rfind("(") > before.rfind(")") or self._counts_another_thing(quantity):
            return _Role.REMARK
        if self._is_result(quantity):
            return _Role.RESULT
        if self._is_named(quantity):
            return _Role.NAMED
        return _Role.REMARK if not self.asks_count and self._has_another_subject(before) else _Role.OFFERED

    def _strongest(self, start: int, end: int) -> tuple[list[Quantity], _Role]:
        """The numbers with the best claim. A result replaces all before it, and yields to one that is named later."""
        best: list[Quantity] = []
        best_role = _Role.REMARK
        for quantity in self._within(start, end):
            role = self._role(quantity)
            if role > best_role or role == _Role.RESULT or (role, best_role) == (_Role.NAMED, _Role.RESULT):
                best, best_role = [quantity], role
            elif role == best_role:
                best.append(quantity)
        return best, best_role

    def _longest(self, sides: list[Quantity]) -> Quantity | None:
        """The longest, if these are different sides of one thing. A side without a unit has that of the last."""
        names = {self._side(side) for side in sides}
        if None in names or len(names) < len(sides):
            return None
        sides = [side._replace(unit=side.unit or sides[-1].unit) for side in sides]
        return max(sides, key=lambda side: converted(side.value, side.unit, "m"))

    def _agree(self, first: Quantity, second: Quantity) -> bool:
        return is_same_size(first.value, first.unit, second.value, second.unit)

    def _opening(self, start: int, end: int) -> Quantity | None:
        opening = super()._opening(start, end)
        return None if opening and len(self.quantities) > 1 and self._side(opening) else opening

    def _states(self, start: int, end: int) -> bool:
        # A bare number at the very end may have lost its last digits.
        named = [each for each in self._within(start, end) if each.unit and self._role(each) == _Role.NAMED]
        return bool(named) or super()._states(start, end)

    def prose(self, start: int, end: int, least: Standing = Standing.MENTIONED) -> Evidence[Readings]:
        best, role = self._strongest(start, end)
        if role < _Role.NAMED and (plain := super().prose(start, end, least)).rule == Rule.DECLINED:
            return plain
        if not best:
            return Evidence(None, Rule.NOTHING)
        span = (best[0].start, best[-1].end)
        if self.hedged.intersection(best):
            return Evidence(None, Rule.HEDGED, span)
        if self.asks_longest and (longest := self._longest(best)):
            return self._evidence(longest, Rule.CONCLUDED)
        if not all(self._agree(best[0], other) for other in best):
            return Evidence(None, Rule.CONFLICT, span)
        is_firm = role >= _Role.NAMED or self._standing(best[0]) >= Standing.GIVEN
        return self._evidence(best[0], Rule.CONCLUDED if is_firm else Rule.MENTIONED)
