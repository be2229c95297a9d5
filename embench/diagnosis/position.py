"""The check `position`: whether the model prefers a place in the list of options, whatever stands there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from embench.diagnosis.estimates import Estimate, estimate
from embench.diagnosis.findings import Finding, Verdict, bounds, figures_of, nothing_to_compare, number, too_few
from embench.diagnosis.points import BEST
from embench.scoring.repeats import reply_scores
from embench.types import Score

# In points: a place is preferred if it is clearly picked this much more often than it is right.
_PREFERRED = 5
# No place is preferred if each is clearly within this.
_EVEN = 10
_LAST = -1
_ORDINALS = {0: "first", 1: "second", 2: "third", 3: "fourth", _LAST: "last"}
# The letter that was picked and the right one, for each of an item's rotations whose reply could be read.
Rotations = list[tuple[str, str]]


@dataclass
class _Place:
    """One place, among the items that have it. `picked` and `right` are percentages of their rotations."""

    name: str
    picked: float
    right: float
    excess: Estimate


def _readable(score: Score) -> Rotations:
    return [(reply.answer, reply.facts["truth"]) for reply in reply_scores([score]) if reply.answer is not None]


def _letter(score: Score, place: int) -> str:
    return str(list(score.facts["options"])[place])


def _name(place: int, scores: Sequence[Score]) -> str:
    """The place's letter, if it has the same one throughout and the model was shown it."""
    letters = {_letter(score, place) for score in scores}
    shows_letters = all(score.facts["kind"] != "phrase" for score in scores)
    if shows_letters and len(letters) == 1:
        return letters.pop()
    return f"the {_ORDINALS[place]} option" if place in _ORDINALS else f"option {place + 1}"


def _measure(place: int, scores: Sequence[Score], rotations: Mapping[str, Rotations], comparisons: int) -> _Place:
    having = [score for score in scores if place < len(score.facts["options"])]
    picked, right = [], []
    for score in having:
        letter = _letter(score, place)
        picked.append(BEST * fmean(answer == letter for answer, _ in rotations[score.id]))
        right.append(BEST * fmean(truth == letter for _, truth in rotations[score.id]))
    excesses = [often - due for often, due in zip(picked, right, strict=True)]
    excess = estimate(excesses, [score.cluster for score in having], comparisons=comparisons)
    return _Place(_name(place, having), fmean(picked), fmean(right), excess)


def _in_words(place: _Place, only: str = "") -> str:
    words = f"picks {place.name} on {only}{number(place.picked)}% of rotations"
    words += f", and {place.name} is right on {number(place.right)}%"
    if not place.excess.has_interval:
        return words
    return f"{words} ({number(place.excess.value, '+')} points {bounds(place.excess)})"


def _read(places: Sequence[_Place]) -> tuple[Verdict, str, _Place]:
    """The verdict, its sentence and the place that it is about."""
    # A place that few items have, such as a rare fifth option, does not stand in the way of a verdict on the rest.
    known = [place for place in places if place.excess.has_interval]
    favourite = max(known or places, key=lambda place: place.excess.value)
    if not known:
        return "unclear", f"{too_few(places[0].excess.clusters)} (it {_in_words(favourite)})", favourite
    clearest = max(known, key=lambda place: place.excess.low)
    if clearest.excess.low > _PREFERRED:
        return "problem", f"It {_in_words(clearest)}", clearest
    avoided = min(known, key=lambda place: place.excess.high)
    if avoided.excess.high < -_PREFERRED:
        return "problem", f"It {_in_words(avoided, only='only ')}", avoided
    if all(place.excess.low > -_EVEN and place.excess.high < _EVEN for place in known):
        return "ok", f"It prefers no position: at most, it {_in_words(favourite)}", favourite
    return "unclear", f"It takes more items to tell whether it prefers a position: it {_in_words(favourite)}", favourite


def check_position(rotated: Sequence[Score]) -> Finding:
    """`rotated` are the scores of items that were asked in every rotation of their options."""
    failed = sum(score.status == "failed" for score in rotated)
    rotations = {score.id: _readable(score) for score in rotated}
    scores = [score for score in rotated if rotations[score.id]]
    if not scores:
        return nothing_to_compare("position", "no reply names an option").without_failed(failed)

    option_counts = {len(score.facts["options"]) for score in scores}
    numbers = list(range(max(option_counts)))
    if len(option_counts) > 1:
        numbers.append(_LAST)
    verdict, says, place = _read([_measure(each, scores, rotations, len(numbers)) for each in numbers])
    figures = {"protocol": "careful", "position": place.name, "picked": place.picked, "right": place.right}
    return Finding("position", verdict, says, figures | figures_of(place.excess)).without_failed(failed)
