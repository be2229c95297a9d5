"""Progress key points, as (seconds, percent): in any common spelling, and by VPB's own rule."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from embench.parsing.cues import by_rank, markers, retractions
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.final_part import read_own_turn
from embench.parsing.reply_text import ANSWER_MARKER
from embench.parsing.traced import Span

KeyPoints = list[tuple[float, float]]

_N = r"[-+]?(?:\d{1,9}+(?:\.\d{1,20}+)?|\.\d{1,20}+)(?!\d)"
_CLOCK = r"\d{1,2}:[0-5]\d(?::[0-5]\d)?(?:\.\d{1,3})?(?![\d%])"
_SECONDS = r"\s?(?:milliseconds?|ms|minutes?|min|seconds?|secs?|s|秒)(?![a-z])"
_TIME_NAME = r"(?:time(?:stamp)?s?|t|seconds?|sec|时间)(?:[ _]?\(?(?:s|sec|seconds|秒)\)?)?"
_PROGRESS_NAME = r"(?:progress|completion|percent(?:age)?|进度)(?:[ _]?\(?(?:%|percent|pct)\)?)?"
_IS = r"[\"']?\s{0,3}(?:[:=]|is\b|[为是])?\s{0,3}[\"'~≈]?"
_TOKEN = re.compile(
    rf"(?<![a-z]){_TIME_NAME}{_IS}(?:{_N}s?\s?-\s?)?(?P<named_time>{_CLOCK}|{_N}(?:{_SECONDS})?)"
    rf"|(?<![a-z]){_PROGRESS_NAME}{_IS}(?P<named_progress>{_N})"
    rf"|(?<![\d.])(?:(?P<time>{_CLOCK}|(?![-+]){_N}{_SECONDS})|(?P<progress>{_N})\s?(?:%|percent))",
    re.IGNORECASE,
)
_LINE = re.compile(r"\{[^{}]{0,2000}+\}|[^\n{]++")
_BARE_PAIR = re.compile(rf"[\[(]\s{{0,20}}({_N}),\s{{0,20}}({_N})\s{{0,20}}[\])]|\"({_N})s?\":\s?\"?({_N})")
_COLUMN = r"[\"']\s?:\s?\[([^\[\]]*+)\]"
_CELL = re.compile(rf"\s*+~?({_CLOCK}|{_N}(?:{_SECONDS})?)\s?%?\s*+", re.IGNORECASE)
_MOST_MARKERS = 2

_ROUGHLY = r"(?: (?:about|around|roughly|nearly|only|just|the|a|another|some))? ~?$"
_REMARK_BEFORE_TIME = re.compile(rf"\b(?:for|lasts?|lasting|takes?|took|every|within|over|last|next){_ROUGHLY}", re.I)
_REMARK_BEFORE_PROGRESS = re.compile(
    rf"\b(?:from|leaving|leaves|remaining|by|than|not|was|of|gain(?:s|ing)?|los(?:es|ing)|confidence:?){_ROUGHLY}", re.I
)
_REMARK_AFTER = re.compile(
    r" ?(?:to (?:do|go)|remain\w*|left|more|less|sure|confiden\w+|certain|open|full|higher|lower|gain|increase|drop"
    r"|long|later|earlier|pause|delay|clip|video)\b",
    re.IGNORECASE,
)
_OPEN_REMARK = re.compile(r"\([^()]*[a-z]{2}[^()]*$", re.IGNORECASE)
_ITEM_START = re.compile(r"[\W_]*(?:(?:\d{1,3}[.)]|(?:step|frame|key ?point|point) \d{1,4})\W*)?(?:at )?|\{.*", re.I)
_SENTENCE_GOES_ON = re.compile(r",? [a-z]", re.IGNORECASE)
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

_OFFICIAL_NUMBER = r"[0-9]++(?:\.[0-9]++)?"
_OFFICIAL_TIME = rf"(?:Time|时间)[:：]?\s*+({_OFFICIAL_NUMBER})\s*+s?"
_OFFICIAL_PROGRESS = rf"(?:Progress|进度)[:：]?\s*+([-+]?{_OFFICIAL_NUMBER})\s*+%"
_OFFICIAL_PAIR = re.compile(rf"{_OFFICIAL_TIME}\s*+[,，]?\s*+{_OFFICIAL_PROGRESS}", re.IGNORECASE)
_OFFICIAL_LINE = re.compile(rf"{_OFFICIAL_TIME}|^[^\S\n]*+{_OFFICIAL_PROGRESS}", re.IGNORECASE | re.MULTILINE)


class _Form(IntEnum):
    """How strictly a key point is written: in a sentence, as a list's item, or with the names that were asked for."""

    PROSE = 0
    LISTED = 1
    NAMED = 2


class _Entry(NamedTuple):
    time: float
    progress: float
    span: Span
    form: _Form


def _merged(points: Iterable[tuple[float, float]]) -> KeyPoints:
    """In order of time, with equal times averaged."""
    values: dict[float, list[float]] = {}
    for time, progress in points:
        if abs(time) < 1e100 and abs(progress) < 1e100:  # Sums of larger values could overflow.
            values.setdefault(time, []).append(progress)
    return [(time, sum(values[time]) / len(values[time])) for time in sorted(values)]


def _seconds(text: str) -> float:
    number, unit = re.split(r"(?<=\d)(?=[^\d:.]|$)", text.lower(), maxsplit=1)
    fields = reversed(number.split(":"))
    value = sum(float(field) * 60**power for power, field in enumerate(fields))
    unit = unit.strip()
    if unit.startswith(("ms", "milli")):
        return value / 1000
    if unit.startswith("min"):
        return value * 60
    return value


def _lines(text: str) -> Iterator[tuple[str, Span]]:
    """Each line with its span. A JSON object is one line, however it is laid out."""
    for match in _LINE.finditer(text):
        yield match[0].replace("\n", " "), match.span()


def _from_tables(text: str) -> Iterator[_Entry]:
    columns: tuple[int, int] | None = None
    for line, span in _lines(text):
        cells = re.split(r"\|" if "|" in line else r"[,;\t]", line.lower())
        if len(cells) < 2:
            continue
        times = [at for at, cell in enumerate(cells) if re.search(r"time|second|时间|^ ?t\b", cell)]
        values = [at for at, cell in enumerate(cells) if re.search(r"progress|complet|percent|进度", cell)]
        if times and values and times[0] != values[0] and not re.search(r"\d", cells[times[0]]):
            columns = times[0], values[0]
        elif columns and max(columns) < len(cells):
            time, value = (_CELL.fullmatch(cells[at]) for at in columns)
            if time and value and re.fullmatch(_N, value[1]):
                yield _Entry(_seconds(time[1]), float(value[1]), span, _Form.NAMED)


def _tokens(line: str) -> list[re.Match[str]]:
    """A line's times and percentages, without those of remarks such as "up from 10%" and "pauses for 1s"."""
    tokens = list(_TOKEN.finditer(line))
    for name in ("time", "progress"):
        if any(token.lastgroup == f"named_{name}" for token in tokens):
            tokens = [token for token in tokens if token.lastgroup != name]
    return [token for token in tokens if not _is_remark(line, token)]


def _is_remark(line: str, token: re.Match[str]) -> bool:
    if token.lastgroup not in ("time", "progress"):
        return False
    before = _REMARK_BEFORE_TIME if token.lastgroup == "time" else _REMARK_BEFORE_PROGRESS
    return bool(
        before.search(line, max(0, token.start() - 30), token.start()) or _REMARK_AFTER.match(line, token.end())
    )


def _form(line: str, tokens: list[re.Match[str]]) -> _Form:
    if any(token.lastgroup == "named_progress" for token in tokens) and _ITEM_START.fullmatch(
        line, 0, tokens[0].start()
    ):
        return _Form.NAMED
    if {"named_time", "named_progress"} <= {token.lastgroup for token in tokens} and line[: tokens[0].start()].endswith(
        ": "
    ):
        return _Form.NAMED
    is_item = _ITEM_START.fullmatch(line, 0, tokens[0].start()) and not _SENTENCE_GOES_ON.match(line, tokens[0].end())
    return _Form.LISTED if is_item else _Form.PROSE


def _from_lines(text: str) -> Iterator[_Entry]:
    """Pairs each time with the percentage beside it. A time alone on its line waits for one on a later line."""
    waiting: tuple[float, int] | None = None
    for line, (start, end) in _lines(text):
        tokens = _tokens(line)
        if not tokens:
            continue
        form = _form(line, tokens)
        times = [token for token in tokens if _is_time(token)]
        values = [token for token in tokens if not _is_time(token)]
        if not values:
            waiting = (_seconds(_written(times[-1])), start) if times else None
        elif not times:
            if waiting and (form == _Form.NAMED or len(values) == 1):
                yield _Entry(waiting[0], float(_written(values[0])), (waiting[1], end), form)
            waiting = None
        else:
            waiting = None
            for time, value in _pairs(line, tokens):
                span = (start + min(time.start(), value.start()), start + max(time.end(), value.end()))
                if line.startswith("{"):
                    span = (start, end)
                yield _Entry(_seconds(_written(time)), float(_written(value)), span, form)


def _written(token: re.Match[str]) -> str:
    return token[token.lastgroup or 0]


def _is_time(token: re.Match[str]) -> bool:
    return token.lastgroup in ("time", "named_time")


def _pairs(line: str, tokens: list[re.Match[str]]) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """A line's times with their percentages. Once a line has given a key point, brackets hold only remarks."""
    first: re.Match[str] | None = None
    end_of_first_pair = None
    for token in tokens:
        if end_of_first_pair and _OPEN_REMARK.search(line, max(end_of_first_pair, token.start() - 80), token.start()):
            continue
        if first is None or _is_time(first) == _is_time(token):
            first = token
            continue
        yield (first, token) if _is_time(first) else (token, first)
        first = None
        end_of_first_pair = end_of_first_pair or token.end()


def _from_arrays(text: str) -> Iterator[_Entry]:
    times, values = (list(re.finditer(name + _COLUMN, text, re.IGNORECASE)) for name in (_TIME_NAME, _PROGRESS_NAME))
    if times and values:
        span = (min(times[-1].start(), values[-1].start()), max(times[-1].end(), values[-1].end()))
        seconds, percents = (re.findall(_N, matches[-1][1]) for matches in (times, values))
        if len(seconds) == len(percents):
            for time, value in zip(seconds, percents, strict=True):
                yield _Entry(float(time), float(value), span, _Form.NAMED)
        return
    pairs = list(_BARE_PAIR.finditer(text))
    for pair in pairs if len(pairs) > 1 else []:
        yield _Entry(float(pair[1] or pair[3]), float(pair[2] or pair[4]), pair.span(), _Form.LISTED)


def _starts_a_list(text: str, entry: _Entry, current: list[_Entry]) -> bool:
    first, last = current[0], current[-1]
    if (last.form == _Form.PROSE) != (entry.form == _Form.PROSE) or entry.time == first.time < last.time:
        return True
    heading = _BREAK if entry.time <= last.time else _WHOLE
    return bool(heading.search(text, last.span[1], entry.span[0]))


def _lists(text: str, entries: list[_Entry]) -> list[list[_Entry]]:
    """The entries as lists. One ends where the time starts again, at a heading like "Final list", or in prose."""
    lists: list[list[_Entry]] = []
    for entry in entries:
        if not lists or _starts_a_list(text, entry, lists[-1]):
            lists.append([])
        lists[-1].append(entry)
    return lists


def _is_commentary(text: str, entries: list[_Entry]) -> bool:
    """Whether these entries are in prose that corrects nothing."""
    start = entries[0].span[0]
    return entries[0].form == _Form.PROSE and not retractions(text[max(0, start - 60) : start])


def _introduces_another_case(lead_in: str) -> bool:
    """Whether the words before a list make it an example, a supposition or an answer that the reply rejects."""
    heading = lead_in.rstrip().rpartition("\n")[2]
    if ANSWER_MARKER.search(heading):
        return not any(marker.is_firm for marker in markers(heading))
    return bool(_ANOTHER_CASE.search(lead_in)) and not _REVISES.search(heading)


def _final_list(text: str, entries: list[_Entry]) -> list[_Entry]:
    """The entries that stand at the end: a later list replaces an earlier one, amends it or goes on from it."""
    lists = _lists(text, entries)
    # Beside a list, times and percentages in prose are commentary.
    listed = [each for each in lists if not _is_commentary(text, each)]
    if sum(entry.form != _Form.PROSE for entry in entries) > 1:
        lists = listed
    final: list[_Entry] = []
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


def _entries(text: str) -> list[_Entry]:
    """The final list of any layout that has several key points, the latest first; or else a single key point."""
    tables = _final_list(text, list(_from_tables(text)))
    lines = _final_list(text, list(_from_lines(text)))
    if len(tables) > 1:
        follows_tables = len(lines) > 1 and lines[0].span[0] > tables[-1].span[1] and lines[0].form != _Form.PROSE
        return lines if follows_tables else tables
    if len(lines) > 1:
        return lines
    return _final_list(text, list(_from_arrays(text))) or tables or lines


def _evidence(entries: list[_Entry], rule: Rule, offset: int = 0) -> Evidence[KeyPoints]:
    start = min(entry.span[0] for entry in entries)
    end = max(entry.span[1] for entry in entries)
    points = _merged((entry.time, entry.progress) for entry in entries)
    return Evidence(points, rule, (offset + start, offset + end))


def _strongest_evidence(text: str, cut: bool) -> Evidence[KeyPoints]:
    # A marked answer replaces any draft before it, unless it only sums the list up with one value.
    for marker in by_rank(markers(text))[:_MOST_MARKERS]:
        entries = _entries(text[marker.end :]) if marker.is_firm else []
        if len(entries) > 1:
            return _evidence(entries, Rule.MARKED, marker.end)
    entries = _entries(text)
    if not entries:
        return Evidence(None, Rule.NOTHING)
    return _evidence(entries, Rule.MENTIONED if entries[0].form == _Form.PROSE else Rule.LISTED)


def curve_evidence(reply: str) -> Evidence[KeyPoints]:
    """The key points at their stated times, from lines, prose, tables or JSON, and why they were read."""
    # A retraction often amends one key point and leaves the rest, so `_final_list` deals with retractions itself.
    return read_own_turn(reply, _strongest_evidence)


def parse_curve(reply: str) -> KeyPoints:
    """The answer of `curve_evidence`; empty if there is none."""
    return curve_evidence(reply).answer or []


def _official_key_points(reply: str) -> KeyPoints:
    """Each `Time ... Progress` pair. If there is none, each `Time` takes the next line that starts with `Progress`."""
    pairs = _OFFICIAL_PAIR.findall(reply)
    if not pairs:
        unpaired_time = ""
        for time, progress in _OFFICIAL_LINE.findall(reply):
            if progress and unpaired_time:
                pairs.append((unpaired_time, progress))
            unpaired_time = time
    return _merged((float(time), float(progress)) for time, progress in pairs)


def official_curve(reply: str, frames: Sequence[float]) -> list[float]:
    """VPB's reading: a value for each input frame, with the key points stretched over them; empty if there are none."""
    points = _official_key_points(reply)
    if not points:
        return []
    if len(points) == 1:
        _, progress = points[0]
        return [progress] * len(frames)
    times, values = np.array(points).T
    share_of_duration = (times - times[0]) / (times[-1] - times[0])
    positions = share_of_duration * (len(frames) - 1)
    return list(np.interp(np.arange(len(frames)), positions, values).tolist())
