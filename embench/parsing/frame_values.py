"""The progress that a reply gives each numbered frame, as in "Frame 3: 40%"."""

import functools

from embench.parsing.cues import by_rank, markers
from embench.parsing.curve import are_fractions, final_list, merged
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.final_part import read_own_turn
from embench.parsing.frame_entries import (
    after_labels,
    in_bare_list,
    in_frame_arrays,
    in_frame_tables,
    in_numbered_lines,
)
from embench.parsing.key_points import Entry, Form, in_lines, in_tables

# Each frame's percent by its place among the frames that were shown, from 0, in order.
FrameValues = dict[int, float]

_MOST_MARKERS = 2


def _may_be_unfinished(text: str, last: Entry) -> bool:
    """Whether a text that was cut off may have lost its last entry's digits, or the value after its description."""
    end = last.span[1]
    ends_in_number = text[end:] in ("", ".") and text[:end].rstrip(".")[-1].isdigit()
    return ends_in_number or last.form == Form.LISTED


def _standing(text: str, entries: list[Entry], cut: bool) -> list[Entry]:
    """The entries that stand at the end of the text."""
    if cut and entries and _may_be_unfinished(text, entries[-1]):
        entries = entries[:-1]
    listed = [entry for entry in entries if entry.form != Form.PROSE]
    if len({entry.time for entry in listed}) == len(entries):  # No frame comes twice, so none is revised.
        return entries
    final = final_list(text, entries)
    if not cut:
        return final
    # A list that was cut off replaces only as much of an earlier one as it got to.
    reached = max((entry.time for entry in final), default=0)
    return final + [entry for entry in listed if entry.time > reached]


def _entries(text: str, count: int, cut: bool) -> list[Entry]:
    """The final list of the clearest layout that the text has."""
    table = _standing(text, list(in_frame_tables(text)), cut)
    labelled = _standing(text, list(after_labels(text)), cut)
    is_listed = len(labelled) > 1 and labelled[0].form != Form.PROSE
    if is_listed and (len(table) < 2 or labelled[0].span[0] > table[-1].span[1]):
        return labelled
    if table:
        return table
    if any(in_lines(text)) or any(in_tables(text)):
        return labelled  # The reply gives times, so its other numbers are no frames.
    if arrays := _standing(text, list(in_frame_arrays(text)), cut):
        return arrays
    numbered = _standing(text, list(in_numbered_lines(text)), cut)
    if len(numbered) >= count or (cut and len(numbered) > 1):
        return numbered
    bare = list(in_bare_list(text, count))
    if bare and not (cut and _may_be_unfinished(text, bare[-1])):
        return bare
    return labelled


def _by_place(text: str, entries: list[Entry], count: int) -> FrameValues:
    """The values of the frames that exist. A frame that is listed twice gets the mean of its values."""
    values = {int(number): value for number, value in merged(entry[:2] for entry in entries) if number % 1 == 0}
    # A reply that has both a frame 0 and a frame `count` has put a starting point before the frames.
    first_number = 0 if 0 in values and count not in values else 1
    scale = 100 if are_fractions(values.values(), text, entries) else 1
    places = {number - first_number: round(value * scale, 9) for number, value in values.items()}
    return {place: value for place, value in places.items() if 0 <= place < count}


def _evidence(text: str, entries: list[Entry], count: int, rule: Rule, offset: int = 0) -> Evidence[FrameValues]:
    span = (offset + min(entry.span[0] for entry in entries), offset + max(entry.span[1] for entry in entries))
    values = _by_place(text, entries, count)
    return Evidence(values, rule, span) if values else Evidence(None, Rule.NOTHING, span)


def _strongest_evidence(text: str, cut: bool, count: int) -> Evidence[FrameValues]:
    for marker in by_rank(markers(text))[:_MOST_MARKERS]:
        answer = text[marker.end :]
        entries = _entries(answer, count, cut) if marker.is_firm else []
        if len(entries) > 1:
            return _evidence(answer, entries, count, Rule.MARKED, marker.end)
    entries = _entries(text, count, cut)
    if not entries:
        return Evidence(None, Rule.NOTHING)
    return _evidence(text, entries, count, Rule.MENTIONED if entries[0].form == Form.PROSE else Rule.LISTED)


def frame_evidence(reply: str, count: int, cut: bool = False) -> Evidence[FrameValues]:
    """The frames' values, and why they were read. It has a span if the reply numbers frames, even ones never shown.

    Args:
        reply: The model's reply.
        count: The number of frames that it was shown, labelled from 1.
        cut: Whether the reply was cut off.
    """
    return read_own_turn(reply, functools.partial(_strongest_evidence, count=count), cut)
