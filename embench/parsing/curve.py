"""The progress curve that a reply ends with, as key points (seconds, percent); and VPB's own reading."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from embench.parsing.cues import by_rank, markers, retractions
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.final_part import read_own_turn
from embench.parsing.key_points import Entry, Form, in_arrays, in_lines, in_tables
from embench.parsing.reply_text import ANSWER_MARKER

KeyPoints = list[tuple[float, float]]

_MOST_MARKERS = 2

# Between two entries: a blank line, or a line of other words.
_BREAK = re.compile(
    r"\n[^\n]*(?:\n|[A-Za-z\u4e00-\u9fff]{2}[^\n]*:)|[.!] [A-Z][^\n]*:|\b(?:wait|actually|sorry)\b", re.I
)
_REVISES = re.compile(
    r"\b(?:wait|actually|correct\w*|revis\w+|updat\w+|final|second (?:look|thought)|mistake|sorry)\b|更正|修正|最终",
    re.I,
)
_WHOLE = re.compile(
    r"\b(?:final|revised|corrected|updated)(?: (?:progress )?(?:list|key ?points|timeline|estimates?|version|curve)\b"
    r"|:)"
    r"|最终(?:结果|列表|版本|:)",
    re.IGNORECASE,
)
_ANOTHER_CASE = re.compile(
    r"\b(?:if|had (?:the|it)|would|example|alternativ\w+|for (?:comparison|reference)|typical\w*|ideal\w*|rejected"
    r"|not(?=:))\b"
    r"[^.\n]*:\W*$",
    re.IGNORECASE,
)

_IN_PERCENT = re.compile(r"%|\d ?percent\b", re.IGNORECASE)

_OFFICIAL_NUMBER = r"[0-9]++(?:\.[0-9]++)?"
_OFFICIAL_TIME = rf"(?:Time|时间)[:：]?\s*+({_OFFICIAL_NUMBER})\s*+s?"
_OFFICIAL_PROGRESS = rf"(?:Progress|进度)[:：]?\s*+([-+]?{_OFFICIAL_NUMBER})\s*+%"
_OFFICIAL_PAIR = re.compile(rf"{_OFFICIAL_TIME}\s*+[,，]?\s*+{_OFFICIAL_PROGRESS}", re.IGNORECASE)
_OFFICIAL_LINE = re.compile(rf"{_OFFICIAL_TIME}|^[^\S\n]*+{_OFFICIAL_PROGRESS}", re.IGNORECASE | re.MULTILINE)


def merged(points: Iterable[tuple[float, float]]) -> KeyPoints:
    """In order of time, with equal times averaged."""
    values: dict[float, list[float]] = {}
    for time, progress in points:
        if abs(time) < 1e100 and abs(progress) < 1e100:  # Sums of larger values could overflow.
            values.setdefault(time, []).append(progress)
    return [(time, sum(values[time]) / len(values[time])) for time in sorted(values)]


def _starts_a_list(text: str, entry: Entry, current: list[Entry]) -> bool:
    first, last = current[0], current[-1]
    if (last.form == Form.PROSE) != (entry.form == Form.PROSE) or entry.time == first.time < last.time:
        return True
    heading = _BREAK if entry.time <= last.time else _WHOLE
    return bool(heading.search(text, last.span[1], entry.span[0]))


def _lists(text: str, entries: list[Entry]) -> list[list[Entry]]:
    """The entries as lists. One ends where the time starts again, at a heading like "Final list", or in prose."""
    lists: list[list[Entry]] = []
    for entry in entries:
        if not lists or _starts_a_list(text, entry, lists[-1]):
            lists.append([])
        lists[-1].append(entry)
    return lists


def _is_commentary(text: str, entries: list[Entry]) -> bool:
    """Whether these entries are in prose that corrects nothing."""
    start = entries[0].span[0]
    return entries[0].form == Form.PROSE and not retractions(text[max(0, start - 60) : start])


def _introduces_another_case(lead_in: str) -> bool:
    """Whether the words before a list make it an example, a supposition or an answer that the reply rejects."""
    heading = lead_in.rstrip().rpartition("\n")[2]
    if ANSWER_MARKER.search(heading):
        return not any(marker.is_firm for marker in markers(heading))
    return bool(_ANOTHER_CASE.search(lead_in)) and not _REVISES.search(heading)


def final_list(text: str, entries: list[Entry]) -> list[Entry]:
    """The entries that stand at the end: a later list replaces an earlier one, amends it or goes on from it."""
    lists = _lists(text, entries)
    # Beside a list, times and percentages in prose are commentary.
    if sum(entry.form != Form.PROSE for entry in entries) > 1:
        lists = [each for each in lists if not _is_commentary(text, each)]
    final: list[Entry] = []
    for each in lists:
        lead_in = text[final[-1].span[1] : each[0].span[0]] if final else ""
        if _introduces_another_case(lead_in[-200:]):
            continue
        if not final or (len(each) > 1 and _WHOLE.search(lead_in)):
            final = each
        elif each[0].time > final[-1].time:
            final += each
        elif len(each) > 1 and (each[0].time <= final[0].time or len(each) >= len(final)):
            is_looser = each[0].form < final[0].form and len(each) < len(final)
            final = final if is_looser and not _REVISES.search(lead_in) else each
        elif _REVISES.search(lead_in):
            amended = {entry.time for entry in each}
            final = [entry for entry in final if entry.time not in amended] + each
        elif each[0].form == final[0].form:
            known = {entry.time for entry in final}
            final += [entry for entry in each if entry.time not in known]
    return final


def _entries(text: str) -> list[Entry]:
    """The final list of any layout that has several key points, the latest first; or else a single key point."""
    tables = final_list(text, list(in_tables(text)))
    lines = final_list(text, list(in_lines(text)))
    if len(tables) > 1:
        follows_tables = len(lines) > 1 and lines[0].span[0] > tables[-1].span[1] and lines[0].form != Form.PROSE
        return lines if follows_tables else tables
    if len(lines) > 1:
        return lines
    return final_list(text, list(in_arrays(text))) or tables or lines


def are_fractions(values: Collection[float], text: str, entries: list[Entry]) -> bool:
    """Whether the entries' values can only be fractions: all are within 1, some are not whole, and none has a unit."""
    start = min(entry.span[0] for entry in entries)
    end = max(entry.span[1] for entry in entries)
    # An entry's span may stop short of its unit, and a table names the unit in its heading.
    if _IN_PERCENT.search(text, start, end + len(" percent")) or "(%)" in text[:start]:
        return False
    return all(abs(value) <= 1 for value in values) and any(value % 1 for value in values)


def _evidence(text: str, entries: list[Entry], rule: Rule, as_written: bool, offset: int = 0) -> Evidence[KeyPoints]:
    start = min(entry.span[0] for entry in entries)
    end = max(entry.span[1] for entry in entries)
    points = merged((entry.time, entry.progress) for entry in entries)
    if not as_written and are_fractions([entry.progress for entry in entries], text, entries):
        points = [(time, round(100 * fraction, 9)) for time, fraction in points]
    return Evidence(points, rule, (offset + start, offset + end))


def _strongest_evidence(text: str, cut: bool, as_written: bool) -> Evidence[KeyPoints]:
    # A marked answer replaces any draft before it, unless it only sums the list up with one value.
    for marker in by_rank(markers(text))[:_MOST_MARKERS]:
        answer = text[marker.end :]
        entries = _entries(answer) if marker.is_firm else []
        if len(entries) > 1:
            return _evidence(answer, entries, Rule.MARKED, as_written, marker.end)
    entries = _entries(text)
    if not entries:
        return Evidence(None, Rule.NOTHING)
    return _evidence(text, entries, Rule.MENTIONED if entries[0].form == Form.PROSE else Rule.LISTED, as_written)


def curve_evidence(reply: str, as_written: bool = False) -> Evidence[KeyPoints]:
    """The key points at their stated times, from lines, prose, tables or JSON, and why they were read.

    Fractions become percentages, unless the values are to be taken `as_written`.
    """
    # A retraction often amends one key point and leaves the rest, so `final_list` deals with retractions itself.
    return read_own_turn(reply, functools.partial(_strongest_evidence, as_written=as_written))


def parse_curve(reply: str) -> KeyPoints:
    """The answer of `curve_evidence`; empty if there is none."""
    return curve_evidence(reply).answer or []


def _official_entries(reply: str) -> list[Entry]:
    """Each `Time ... Progress` pair. If there is none, each `Time` takes the next line that starts with `Progress`."""
    pairs = _OFFICIAL_PAIR.finditer(reply)
    entries = [Entry(float(pair[1]), float(pair[2]), pair.span(), Form.NAMED) for pair in pairs]
    if entries:
        return entries
    for first, second in itertools.pairwise(_OFFICIAL_LINE.finditer(reply)):
        if first[1] and second[2]:
            entries.append(Entry(float(first[1]), float(second[2]), (first.start(), second.end()), Form.NAMED))
    return entries


def official_span(reply: str) -> list[int] | None:
    """Where the key points that VPB's pattern finds begin and end, or None if it finds none."""
    entries = _official_entries(reply)
    return [entries[0].span[0], entries[-1].span[1]] if entries else None


def official_curve(reply: str, frames: Sequence[float]) -> list[float]:
    """VPB's reading: a value for each input frame, with the key points stretched over them; empty if there are none."""
    points = merged((entry.time, entry.progress) for entry in _official_entries(reply))
    if not points:
        return []
    if len(points) == 1:
        _, progress = points[0]
        return [progress] * len(frames)
    times, values = np.array(points).T
    share_of_duration = (times - times[0]) / (times[-1] - times[0])
    positions = share_of_duration * (len(frames) - 1)
    return list(np.interp(np.arange(len(frames)), positions, values).tolist())
