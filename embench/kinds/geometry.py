"""Points and boxes: the answer is a place on a picture, and the reference is a mask."""

import functools
import io
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from embench.config import Scoring
from embench.data.records import Record, as_text
from embench.errors import ItemError
from embench.kinds.base import ACCURACY, Display, Grade, Kind
from embench.kinds.conventions import convention_warnings, fit_of_conventions
from embench.kinds.table_numbers import table_number
from embench.media.masks import load_foreground, overlay
from embench.media.pictures import encode, picture_size
from embench.metrics.mask_iou.box_rule import overlap
from embench.metrics.point_in_mask.point_rule import hits
from embench.parsing.conventions import rounded
from embench.parsing.coordinates import Stated
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.geometry import as_fractions, convert, coordinates_evidence
from embench.types import Item, Media, Metric, Reply, Row, Score, Values, shown_picture

_SCALES = {
    "unit": "as fractions of its width and height between 0 and 1.",
    "percent": "as percentages of its width and height between 0 and 100.",
    "permille": "scaled so that its width and height each run from 0 to 1000.",
    "pixel": "in pixels.",
}


class _Location(NamedTuple):
    """Coordinates as the reply wrote them, and the (width, height) of the picture that the model saw."""

    stated: Stated
    size: Sequence[int]


@functools.lru_cache(maxsize=1)
def _foreground(mask: Media, picture: Media | None) -> np.ndarray:
    return load_foreground(mask, picture)


def foreground_of(item: Item) -> np.ndarray:
    """The item's mask as rows of booleans. Both protocols ask for it in turn, and it is decoded once."""
    if item.mask is None:
        raise ItemError(f"{item.id} has no mask, which a {item.kind} is graded against")
    return _foreground(item.mask, item.picture)


def size_seen(item: Item, reply: Reply, scoring: Scoring) -> Sequence[int]:
    """The (width, height) that a reply's pixels refer to."""
    if size := shown_picture(reply.shown).get("size"):
        return list(size)
    height, width = foreground_of(item).shape
    try:
        size = picture_size(item.picture) if item.picture else (width, height)
    except ItemError:  # Scoring needs only the mask.
        size = (width, height)
    return rounded(size, scoring.multiple)


def _mask_of_box(box: Sequence[float], picture: Media) -> IO[bytes]:
    width, height = picture_size(picture)
    sides = (width, height, width, height)
    x1, y1, x2, y2 = (int(fraction * side + 1e-9) for fraction, side in zip(box, sides, strict=True))
    mask = Image.new("1", (width, height))
    mask.paste(1, (x1, y1, x2 + 1, y2 + 1))
    upright = Image.Exif()
    upright[ExifTags.Base.Orientation] = 1
    return io.BytesIO(encode(mask, "PNG", exif=upright))


def region_from_table(record: Record, media: Mapping[str, Media | None]) -> Row:
    """Nothing for a row of a user's table that has a mask, and otherwise the mask of the box in its `answer`."""
    if media["mask"]:
        return {}
    picture = media["image"]
    numbers = re.findall(r"[^\s,;()\[\]]+", as_text(record.get("answer")))
    box = [table_number(record, number) for number in numbers[:9]]
    is_region = len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1
    if not picture or not is_region:
        raise record.error("it needs a picture and a 'mask', or an 'answer' x1, y1, x2, y2 in fractions of the picture")
    mask = Media(f"{record.where}, answer", functools.partial(_mask_of_box, box, picture))
    return {"reference": box, "mask": mask}


def axes_sentence(variables: Mapping[str, Any]) -> str:
    """What a prompt says about the declared coordinates."""
    scale = _SCALES[variables["coordinates"]]
    if variables["coordinates"] == "pixel" and variables["size"]:
        scale += f" The picture is {variables['size']} pixels."
    return f"x runs to the right and y downwards from the picture's top-left corner, {scale}"


def closing_sentence(variables: Mapping[str, Any], noun: str) -> str:
    """The last words of a prompt. Reasoning is to hold no coordinates, which official rules would take for answers."""
    if not variables["cot"]:
        return f"Reply with only the {noun}."
    return f'Reason step by step, without writing coordinates. Then write a last line "Answer:" followed by the {noun}.'


class _OnPicture(Kind):
    noun: str
    # How many numbers an answer has.
    count: int

    def form(self, first: str, second: str) -> str:
        """The sentence that asks for the answer, with the axes in this order."""
        raise NotImplementedError

    def values(self, coordinates: Sequence[float], foreground: np.ndarray) -> Values:
        raise NotImplementedError

    def instructions(self, variables: Mapping[str, Any]) -> str:
        first, second = variables["axis_order"]
        return "\n".join([self.form(first, second), axes_sentence(variables), closing_sentence(variables, self.noun)])

    def evidence(self, item: Item, reply: Reply, scoring: Scoring) -> Evidence[_Location]:
        size = size_seen(item, reply, scoring)
        found = coordinates_evidence(reply.text, self.count, size, reply.finish == "length")
        if found.answer is None:
            return Evidence(None, found.rule, found.span)
        # Coordinates off the picture are kept, because they tell which convention the model uses.
        is_on_picture = convert(found.answer, size, scoring.coordinates, scoring.axis_order) is not None
        return Evidence(_Location(found.answer, size), found.rule if is_on_picture else Rule.OFF_PICTURE, found.span)

    def grade(self, item: Item, answer: _Location | None, scoring: Scoring) -> Grade:
        foreground = foreground_of(item)
        facts: dict[str, Any] = {"truth": overlay(foreground), "fits": None}
        fractions = None
        if answer:
            fractions = convert(answer.stated, answer.size, scoring.coordinates, scoring.axis_order)
            facts["fits"] = fit_of_conventions(answer.stated, answer.size, foreground)
            if fractions is None:  # The report still shows where it lies.
                facts["marks"] = [list(as_fractions(*answer, scoring.coordinates, scoring.axis_order))]
        return Grade(list(fractions) if fractions else None, self.values(fractions or (), foreground), facts)

    def display(self, score: Score) -> Display:
        display = Display(overlay=score.facts["truth"], marks=score.facts.get("marks"))
        if score.answer:
            display.answer = "(" + ", ".join(f"{value:.3f}" for value in score.answer) + ")"
            display.marks = [score.answer]
        return display

    def warnings(self, scores: Sequence[Score], scoring: Scoring) -> list[str]:
        return convention_warnings(scores, scoring)

    def from_table(self, record: Record, media: Mapping[str, Media | None]) -> Row:
        return region_from_table(record, media)


class Point(_OnPicture):
    noun = "point"
    count = 2
    metrics = (ACCURACY,)

    def form(self, first: str, second: str) -> str:
        return f"Give one point as ({first}, {second})."

    def values(self, coordinates: Sequence[float], foreground: np.ndarray) -> Values:
        return {"accuracy": float(hits(coordinates, foreground, "careful"))}


class Box(_OnPicture):
    noun = "box"
    count = 4
    metrics = (
        Metric("iou", "Intersection over union of the box and the mask.", tolerance=0.01),
        Metric("box_iou", "The same, against the mask's bounding box.", tolerance=0.01, pass_mark=0.5),
    )

    def form(self, first: str, second: str) -> str:
        return (
            f"Give one box as ({first}1, {second}1, {first}2, {second}2): its top-left corner, then its bottom-right."
        )

    def values(self, coordinates: Sequence[float], foreground: np.ndarray) -> Values:
        return dict(overlap(coordinates, foreground, "careful"))
