"""Point-Bench: pointing by use, by reasoning, by position, from a given point, and to each of several things."""

import functools
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from embench.benchmarks.pointing import PointingBenchmark, PointsRule
from embench.benchmarks.published import published_table
from embench.config import Settings
from embench.data.folder import Folder, loose_name
from embench.data.odd_rows import OddRow
from embench.data.records import Record, as_text, csv_records
from embench.data.table_release import TableRelease
from embench.data.zipped import Zipped
from embench.errors import RowError, quoted
from embench.kinds.geometry import axes_sentence, closing_sentence
from embench.kinds.point_set import count_in
from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.parsing.conventions import SCALES
from embench.prompts import Template
from embench.types import SHOWN_SIZE, Item, Request, Row

_PUBLISHED = """
scope   | metric | Human | Gemini Robotics-ER 1.5 | Molmo-72B | Gemini 2.5 Pro | GPT-4o
overall | score  | 89.13 | 71.6                   | 63.83     | 62.83          | 29.50
"""
_QUESTIONS = "data.json"
_GIVEN_POINTS = "pixmo_metadata.csv"
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_NO_GIVEN_POINT = (
    f"no {_GIVEN_POINTS} gives the point that its question starts from; "
    f"copy that file from github.com/pointarena/pointarena to beside {_QUESTIONS}, and give that folder as --data"
)


def _metadata(folder: Folder, base: str) -> dict[str, Record]:
    """The rows that give the points of the steerable questions, by their pictures' names."""
    path = folder.path(posixpath.join(base, _GIVEN_POINTS))
    records = csv_records(path, ("image_filename", "points")) if path.is_file() else ()
    with_points = (record for record in records if as_text(record[record.key("points")]) not in ("", "[]"))
    return {loose_name(as_text(record[record.key("image_filename")])): record for record in with_points}


def _percentages(metadata: Record) -> list[list[float]]:
    try:
        points = [[float(point["x"]), float(point["y"])] for point in metadata.literal("points")]
    except (KeyError, TypeError, ValueError, OverflowError):
        points = []
    if not points or not all(math.isfinite(x + y) for x, y in points):
        form = '[{"x": 79.87, "y": 71.57}]'
        raise metadata.error(f"its points in {_GIVEN_POINTS} must be like {form}, not {quoted(metadata['points'])}")
    return points


@functools.lru_cache(maxsize=2)
def _archive(folder: Folder, name: str) -> Zipped:
    return Zipped(folder, name, _PICTURE_SUFFIXES)


class PointBenchRelease(TableRelease):
    name = "pointbench"
    title = "Point-Bench"
    repo = "PointArena/pointarena-data"
    terms = "Neither the dataset's page nor its repository states a licence. Ask its authors before you share it."
    restricted = True
    citation = "PointArena, arXiv:2505.09990"
    sizes = {("affordable",): 198, ("counting",): 196, ("reasoning",): 193, ("spatial",): 195, ("steerable",): 200}
    keeps_mask_files = True
    marks = ("image_filename", "user_input")

    def patterns(self, task: str) -> list[str]:
        return [_QUESTIONS, _GIVEN_POINTS]

    def tables(self, folder: Folder) -> list[str]:
        lists = [name for name in folder.files(_QUESTIONS) if folder.only or posixpath.basename(name) == _QUESTIONS]
        return sorted(lists, key=lambda name: name.count("/"))[:1]

    def records(self, folder: Folder, file: str) -> Iterator[Record | RowError]:
        base = posixpath.dirname(file)
        metadata = _metadata(folder, base)
        for record in super().records(folder, file):
            if isinstance(record, Record):
                record["folder"] = base
                record["metadata"] = metadata.get(loose_name(as_text(record.get("image_filename"))))
            yield record

    def task_of(self, record: Record, file: str) -> str:
        record.key("user_input")
        return record.text("category")

    def id_of(self, record: Record, task: str) -> str:
        return f"{task}/{record.text('image_filename')}"

    def row(self, folder: Folder, record: Record, task: str) -> Row:
        count = count_in(record) if task == "counting" else None
        if task == "counting" and count is None:
            record.note("it has no 'count', so it needs one point, as in the publisher's evaluator")
            count = 1
        pictures = _archive(folder, posixpath.join(record["folder"], "selected_images.zip"))
        masks = _archive(folder, posixpath.join(record["folder"], "selected_masks.zip"))
        return {
            "kind": "points",
            "question": record.text("user_input"),
            "reference": PUBLISHERS[self.name].goal(count).as_reference(),
            "image": pictures.media(f"{task}/{record.text('image_filename')}"),
            "mask": masks.media(record.text("mask_filename")),
            "count": count,
            "given_points": _percentages(record["metadata"]) if task == "steerable" and record["metadata"] else [],
        }

    def rows(self, folder: Folder, task: str, files: Sequence[str]) -> Iterator[Row | OddRow]:
        """A steerable question without its point is set aside. Even if all of them are, the other tasks can be run."""
        for row in super().rows(folder, task, files):
            if task == "steerable" and not isinstance(row, OddRow) and not row["given_points"]:
                yield OddRow(task, row["id"], _NO_GIVEN_POINT)
            else:
                yield row


def _given_points_sentence(points: Sequence[Sequence[float]], settings: Settings, size: str) -> str:
    """Where the points are, in the declared coordinates. `size` is that of the picture as the model sees it."""
    scale = SCALES[settings.coordinates]
    if scale is None and size in ("", SHOWN_SIZE):  # No picture is shown, or not yet.
        places = [f"{x:g}% of the picture's width and {y:g}% of its height" for x, y in points]
    else:
        width, height = (scale, scale) if scale else map(int, size.split("x"))
        digits = 3 if scale == 1 else 1
        places = []
        for x, y in points:
            values = {"x": x * width / 100, "y": y * height / 100}
            places.append("[" + ", ".join(f"{values[axis]:.{digits}f}" for axis in settings.axis_order) + "]")
    return f"The request refers to a point that is already given, at {' and at '.join(places)}."


class PointBench(PointingBenchmark):
    release = PointBenchRelease()
    builder_path = "embench.loading_scripts.pointbench:PointBench"
    # A counting question needs up to 69 points.
    max_new_tokens = 2048
    coordinates = "pixel"
    template_name = "picture_last"
    official_rules = {"points": PointsRule("pointbench", needs_picture=True)}
    averages = {"overall": release.tasks, "pooled": ()}
    main_scopes = release.tasks
    published_columns, published = published_table(_PUBLISHED)
    published_note = "figures from its leaderboard, and for Robotics-ER second-hand from Gemini Robotics 1.5's report"
    id_fields = ("image_filename", "image")

    def request(self, row: Mapping[str, Any], settings: Settings, template: Template, caption: str = "") -> Request:
        if row["given_points"]:  # They are part of the question, so that a user's own template keeps them.
            size = "" if settings.baseline else template.size
            given = _given_points_sentence(row["given_points"], settings, size)
            row = {**row, "question": f"{row['question']}\n{given}"}
        return super().request(row, settings, template, caption)

    def format_request(self, item: Item, variables: Mapping[str, Any]) -> str:
        point = '{{"point": [{}, {}]}}'.format(*variables["axis_order"])
        form = f"Give exactly one point, as a JSON list: [{point}]."
        if item.task == "counting":
            form = f"Give one point for each, as a JSON list: [{point}, ...]."
        return "\n".join([form, axes_sentence(variables), closing_sentence(variables, "list")])
