"""The check `position`: whether the model prefers a place in the list of options, whatever stands there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from embench.diagnosis.estimates import Estimate, estimate
from embench.diagnosis.findings import (
    Finding,
    Verdict,
    bounds,
    figures_of,
    nothing_to_compare,
    number,
    the_tasks,
    too_few,
)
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


def _places(scores: Sequence[Score], rotations: Mapping[str, Rotations], searches: int = 1) -> list[_Place]:
    """Each place that these items have. `searches` is how many such groups of items are searched for a finding."""
    option_counts = {len(score.facts["options"]) for score in scores}
    numbers = list(range(max(option_counts)))
    if len(option_counts) > 1:
        numbers.append(_LAST)
    return [_measure(each, scores, rotations, len(numbers) * searches) for each in numbers]


def _in_words(place: _Place) -> str:
    only = "only " if place.excess.high < 0 else ""
    words = f"picks {place.name} on {only}{number(place.picked)}% of rotations"
    words += f", and {place.name} is right on {number(place.right)}%"
    if not place.excess.has_interval:
        return words
    return f"{words} ({number(place.excess.value, '+')} points {bounds(place.excess)})"


def _beyond(places: Sequence[_Place], margin: float) -> _Place | None:
    """The place that is most clearly picked `margin` more often than it is right, or else that much less often."""
    preferred = max(places, key=lambda place: place.excess.low)
    if preferred.excess.low > margin:
        return preferred
    avoided = min(places, key=lambda place: place.excess.high)
    return avoided if avoided.excess.high < -margin else None


def _uneven_tasks(scores: Sequence[Score], rotations: Mapping[str, Rotations]) -> dict[str, _Place]:
    """The tasks on which a place is clearly preferred or avoided, each with that place."""
    tasks: dict[str, list[Score]] = {}
    for score in scores:
        tasks.setdefault(score.task, []).append(score)
    found = {task: _beyond(_places(own, rotations, len(tasks)), _PREFERRED) for task, own in tasks.items()}
    return {task: place for task, place in found.items() if place}


def _read(scores: Sequence[Score], rotations: Mapping[str, Rotations]) -> tuple[Verdict, str, _Place]:
    """The verdict, its sentence and the place that it is about."""
    places = _places(scores, rotations)
    # A place that few items have, such as a rare fifth option, does not stand in the way of a verdict on the rest.
    known = [place for place in places if place.excess.has_interval]
    favourite = max(known or places, key=lambda place: place.excess.value)
    if not known:
        return "unclear", f"{too_few(places[0].excess.clusters)} (it {_in_words(favourite)})", favourite
    if place := _beyond(known, _PREFERRED):
        return "problem", f"It {_in_words(place)}", place
    if tasks := _uneven_tasks(scores, rotations):
        task, place = max(tasks.items(), key=lambda entry: abs(entry[1].excess.value))
        says = f"On {the_tasks({task: ''})} it {_in_words(place)}"
        if others := {other: "" for other in tasks if other != task}:
            says += f"; it also prefers a position on {the_tasks(others)}"
        return "problem", says, place

    leaning = _beyond(known, 0)
    is_even = all(place.excess.low > -_EVEN and place.excess.high < _EVEN for place in known)
    if leaning and is_even:
        return "ok", f"It has only a slight preference for a position: it {_in_words(leaning)}", leaning
    if leaning:
        return "unclear", f"It has a preference for a position, which may be slight: it {_in_words(leaning)}", leaning
    if is_even:
        return "ok", "It prefers no position: it picks each one about as often as that one is right", favourite
    return "unclear", f"It takes more items to tell whether it prefers a position: it {_in_words(favourite)}", favourite


def check_position(rotated: Sequence[Score]) -> Finding:
    """`rotated` are the scores of items that were asked in every rotation of their options."""
    failed = sum(score.status == "failed" for score in rotated)
    rotations = {score.id: _readable(score) for score in rotated}
    scores = [score for score in rotated if rotations[score.id]]
    if not scores:
        return nothing_to_compare("position", "no reply names an option").without_failed(failed)

    verdict, says, place = _read(scores, rotations)
    figures = {"protocol": "careful", "position": place.name, "picked": place.picked, "right": place.right}
    return Finding("position", verdict, says, figures | figures_of(place.excess)).without_failed(failed)
