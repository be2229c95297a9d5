"""What the benchmarks that ask for several points share: their official rule, its departures, and their prompts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from embench.benchmarks.base import OfficialRule
from embench.benchmarks.leaderboard import LeaderboardBenchmark
from embench.config import Scoring, Settings
from embench.data.folder import Folder
from embench.data.parquet import column_types
from embench.data.records import Record, as_text, fold
from embench.errors import InputError, counted, listing
from embench.kinds import Grade
from embench.kinds.point_set import mask_of
from embench.media.pictures import picture_size
from embench.metrics.points_in_mask.points_rule import Goal
from embench.metrics.points_in_mask.publishers import PUBLISHERS
from embench.metrics.points_in_mask.verdict import RAISES, Case
from embench.types import Item, Part, Reply, Score, Text, shown_picture

# The sentence with which a release's question begins to ask for a list of fractions, or for yes or no.
_FORMAT_REQUEST = re.compile(r"(?<=\s)(?:Your answer should\b|(?:Please a|A)nswer (?:with )?(?i:yes or no)\W*$)")


def shards_with(folder: Folder, columns: Sequence[str], is_only_form: bool = True) -> list[str]:
    """The Parquet files that have these columns, and so are no other benchmark's.

    With `is_only_form`, the folder holds the release in no other form, so it is refused if none of its files fits.
    """
    found = {name: [fold(each) for each in column_types(folder.path(name))] for name in folder.files(".parquet")}
    fitting = [name for name, present in found.items() if set(columns) <= set(present)]
    if found and not fitting and is_only_form:
        name = next(iter(found))
        raise InputError(
            f"{folder.root}: no Parquet file has the columns {listing(columns)}; {name} has {listing(found[name], 12)}"
        )
    return fitting


class PointsRule(OfficialRule):
    """A publisher's rule for several points.

    Args:
        benchmark: The name of its benchmark.
        needs_picture: Whether the rule uses the picture's size even if the model saw the picture at that size.
    """

    def __init__(self, benchmark: str, needs_picture: bool = False) -> None:
        self.publisher = PUBLISHERS[benchmark]
        self.needs_picture = needs_picture

    def grade(self, item: Item, reply: Reply, scoring: Scoring) -> Grade:
        mask = mask_of(item)
        seen = shown_picture(reply.shown).get("size") if scoring.coordinates == "pixel" else None
        size = picture_size(item.picture) if item.picture and (seen or self.needs_picture) else mask.size
        count = Goal.of(item.reference).count
        case = Case(reply.text, mask, size, seen or size, count, scoring.coordinates, scoring.axis_order)
        verdict = self.publisher.official(case)
        facts = {
            "official_span": list(verdict.span) if verdict.span else None,
            "official_marks": verdict.marks,
            "official_fault": verdict.fault,
            "resized": list(case.seen) != list(size),
        }
        return Grade(verdict.marks or None, {"accuracy": verdict.value}, facts)


def is_usual(coordinates: str, axis_order: str, cot: bool) -> bool:
    """Whether a run asks as the releases' own texts do: for fractions, x first, and for nothing else."""
    return (coordinates, axis_order) == ("unit", "xy") and not cot


class PointingBenchmark(LeaderboardBenchmark):
    """A question may end with the publisher's request for a format. That is kept, unless the run asks for another."""

    id_fields: tuple[str, ...] = ("question_id",)

    def _keeps_request(self, item: Item, coordinates: str, axis_order: str, cot: bool) -> bool:
        suits_run = is_usual(coordinates, axis_order, cot) if item.kind == "points" else not cot
        return suits_run and _FORMAT_REQUEST.search(item.question) is not None

    def wording(self, item: Item, settings: Settings) -> Sequence[Part]:
        request = _FORMAT_REQUEST.search(item.question)
        cot = settings.prompt == "cot"
        if not request or self._keeps_request(item, settings.coordinates, settings.axis_order, cot):
            return item.question_parts
        return [Text(item.question[: request.start()].rstrip())]

    def closing(self, item: Item, variables: Mapping[str, Any]) -> str:
        if self._keeps_request(item, variables["coordinates"], variables["axis_order"], variables["cot"]):
            return ""
        return self.format_request(item, variables)

    def format_request(self, item: Item, variables: Mapping[str, Any]) -> str:
        """The request for a form that the official reader can read, in the declared coordinates."""
        return super().closing(item, variables)

    def prediction_records(self, path: Path) -> Iterator[Record]:
        for record in super().prediction_records(path):
            # The publishers' ids are unique only within a split.
            record.setdefault("task", as_text(record.get("split") or record.get("category")))
            yield record

    def task_in_name(self, path: Path) -> str | None:
        return next((task for task in self.release.tasks if task == fold(path.stem)), None)

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        if not any(score.facts["kind"] == "points" for score in scores):
            return []
        found = self._reader_departures(scoring.coordinates, scoring.axis_order)
        if stopping := [score.id for score in scores if score.facts.get("official_fault") == RAISES]:
            replies = counted(len(stopping), "reply", "replies")
            found.append(f"{replies} that would stop the publisher's evaluator scored wrong: {listing(stopping, 3)}")
        if resized := sum(bool(score.facts.get("resized")) for score in scores):
            pictures = counted(resized, "picture was", "pictures were")
            found.append(f"{pictures} shown resized, and the replies are scaled back for the official rule")
        return found

    def _reader_departures(self, coordinates: str, axis_order: str) -> list[str]:
        reader = PUBLISHERS[self.name].readers.get(coordinates)
        convention = f"{coordinates} coordinates in {axis_order} order"
        if reader is None:
            if (coordinates, axis_order) == ("unit", "xy"):
                return []
            return [f"{convention} are declared, but the official rule is made for fractions; go by the careful score"]

        named = f"the official score uses the publisher's reader `{reader}`"
        if reader == "gemini" and axis_order == "xy":
            return [f"{named}, changed to take x first, as none of theirs reads {convention}"]
        if reader in ("fractions", "pixels") and axis_order == "yx":
            return [f"{named}, which takes x first although y is declared first; go by the careful score"]
        if reader == "pixels" and coordinates != "pixel":
            return [f"{named}, changed to take {coordinates} coordinates"]
        return [named]
