"""Every numbered frame that a text gives a value for, in any common layout. An entry's `time` is the frame's number."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from embench.parsing.key_points import NUMBER, Entry, Form, lines_of, percentages

_FRAME = r"(?:frames?|images?|pictures?|img|帧|图片?)"
_FRAME_NAME = rf"{_FRAME}(?:[ _]?(?:number|num|no\.?|index|idx|id))?"
_INDEX = r"\d{1,5}(?!\d|\.\d|\s?%)"
_LABEL = re.compile(
    rf"(?:(?<![a-z]){_FRAME_NAME}[ _#:=-]{{0,3}}|第\s?(?=[\d-]{{1,11}}\s?帧))(?P<first>{_INDEX})"
    r"(?!,\s?[\d.]++(?:,|$))"  # In "For each frame: 0, 40, 100", the 0 is a value.
    rf"(?:(?:-|\s(?:to|through|and|&)\s)(?P<last>{_INDEX})(?=\s?[:=帧]))?(?:(?:/| of )\d{{1,5}}(?=\s?:))?(?:\s?帧)?",
    re.IGNORECASE,
)
_FRAME_KEY = re.compile(rf"[\"'](?:{_FRAME_NAME}|id|index)[\"']\s?:\s?[\"']?(?:{_FRAME} ?)?({_INDEX})", re.IGNORECASE)
_LINE_START = re.compile(r"[\W_]*+(?:\d{1,5}[.)]\W*+)?(?:(?:final )?answer\W*+)?", re.IGNORECASE)
_HEADS_A_VALUE = re.compile(r"[\"']?\s?(?:\([^()]{0,40}\)\s?)?(?:[:=]|->|→)")
_AFTER_SEPARATOR = re.compile(r"[,;|]\s?$")
_REFERS_TO = re.compile(r"\b(?:as|than|from|to|since|like|unlike|with|of|vs\.?)(?: in)? $", re.IGNORECASE)
_GOES_ON_IN_WORDS = re.compile(r",? [a-z]|'s", re.IGNORECASE)

_VALUE_NAME = r"(?:progress|completion|percent(?:ages?)?|value|进度|完成度)(?:[ _]?\(?(?:%|percent|pct)\)?)?"
# A number that ends its field. "2 cups" and "1.5s" are no values.
_PERCENT = rf"({NUMBER})(?:\s?(?:%|percent|/\s?100)|(?=[\"']?\s*+(?:$|[,;|)\]}}]|\.(?!\d))))"
_NAMED_VALUE = re.compile(rf"(?<![a-z]){_VALUE_NAME}[\"']?\s{{0,3}}(?:[:=]|is\b)?[\s\"'~≈]{{0,4}}{_PERCENT}", re.I)
_LEADING_VALUE = re.compile(
    rf"[\"']?\s?(?:\([^()%]{{0,40}}\))?(?:[\s:=|,(\"'~≈→]|->|-(?=\s)|—){{0,8}}+{_PERCENT}(?! of\b| ?(?:->|→))", re.I
)
_BEFORE_ITS_FRAME = re.compile(rf"({NUMBER})\s?%(?: complete| done)? (?:at|in|by|for) $", re.IGNORECASE)
_SUMS_UP = re.compile(r"\W*+(?:overall|final|total|in summary)\b", re.IGNORECASE)
# A frame's value may stand this many lines below its label, after a description.
_MOST_LINES = 5

_CELL = re.compile(rf"\s*+(?:{_FRAME} ?#?)?~?({NUMBER})\s?%?\s*+", re.IGNORECASE)
_FRAME_HEADING = re.compile(rf"\s*+(?:{_FRAME_NAME}(?: ?#)?|#|no\.?|index)\s*+", re.IGNORECASE)
_VALUE_HEADING = re.compile(r"progress|complet|percent|value|进度|完成", re.IGNORECASE)
_PAIR = re.compile(
    rf"[\[(]\s*+({_INDEX}),\s*+[\"']?({NUMBER})%?[\"']?\s*+[\])]"
    rf"|[\"'{{,]\s?({_INDEX})[\"']?:\s*+[\"']?({NUMBER})%?[\"']?(?=\s*+[}},])"
)
_NUMBERED_LINE = re.compile(r"[\s|*-]*+(\d{1,5})\s?(?:[.)](?=\s)|[:|=]|-(?=\s))")
_FRAME_COLUMN = re.compile(rf"{_FRAME_NAME}s?[\"']\s?:\s?\[([^\[\]]*+)\]", re.IGNORECASE)
_VALUE_COLUMN = re.compile(rf"{_VALUE_NAME}s?[\"']\s?:\s?\[([^\[\]]*+)\]", re.IGNORECASE)
_NUMBER_IN_LIST = re.compile(rf"({NUMBER})(?: ?%)?")
_BARE_VALUE = rf"[\"']?{NUMBER}(?: ?%)?+[\"']?"
_BARE_LIST = re.compile(rf"(?<![\w.]){_BARE_VALUE}(?:(?:\s{{0,20}}[,;|]|\s|->|→)++(?:[-*] )?{_BARE_VALUE})*+(?!\w)")


class _Value(NamedTuple):
    """A percentage and where it ends. Its form is LISTED if it merely stands somewhere in a description."""

    percent: float
    end: int
    form: Form = Form.NAMED


def _value_in(lines: list[tuple[str, int]]) -> _Value | None:
    """The value that follows a label. Each line comes with its offset, the label's own first."""
    own_line, own_start = lines[0]
    found = _LEADING_VALUE.match(own_line)
    if not found or _GOES_ON_IN_WORDS.match(own_line, found.end()):  # "55% shut" may begin a description.
        found = _NAMED_VALUE.search(own_line) or found
    if found:
        return _Value(float(found[1]), own_start + found.end())
    for line, start in lines[1:]:
        if found := _NAMED_VALUE.search(line):
            return _Value(float(found[1]), start + found.end())
    if stated := percentages(own_line):
        value, end = stated[-1]
        return _Value(value, own_start + end, Form.LISTED)
    for line, start in lines[1:]:
        if found := _LEADING_VALUE.match(line):
            return _Value(float(found[1]), start + found.end())
    return None


def _labels(line: str) -> tuple[list[re.Match[str]], Form]:
    """The labels that begin a frame's entry. A description that speaks of another frame begins none."""
    labels = list(_LABEL.finditer(line))
    if not labels:
        return [], Form.PROSE
    first = labels[0]
    is_item = _LINE_START.fullmatch(line, 0, first.start()) and not _GOES_ON_IN_WORDS.match(line, first.end())
    kept = []
    for label in labels:
        if _REFERS_TO.search(line, max(0, label.start() - 12), label.start()):
            continue
        follows_separator = _AFTER_SEPARATOR.search(line, max(0, label.start() - 2), label.start())
        is_next_item = follows_separator and _LEADING_VALUE.match(line, label.end())
        if not is_item or label is first or is_next_item or _HEADS_A_VALUE.match(line, label.end()):
            kept.append(label)
    is_listed = is_item or (kept and _HEADS_A_VALUE.match(line, kept[0].end()))
    return kept, Form.NAMED if is_listed else Form.PROSE


def _in_object(line: str, start: int) -> Entry | None:
    """A JSON object such as {"frame": 3, "progress": 40}, whatever the order of its keys."""
    frame = _FRAME_KEY.search(line) if line.startswith("{") else None
    values = list(_NAMED_VALUE.finditer(line)) if frame else []
    if not frame or not values:
        return None
    value = next((each for each in values if re.match(r"[^:]*[\"']\s?:", each[0])), values[0])
    return Entry(int(frame[1]), float(value[1]), (start, start + len(line)), Form.NAMED)


def after_labels(text: str) -> Iterator[Entry]:
    """Entries such as "Frame 3: 40%", also with a description before the value, in prose, or as JSON."""
    lines = [(line, start) for line, (start, _) in lines_of(text) if line.strip()]
    labelled = [_labels(line) for line, _ in lines]
    for at, (line, start) in enumerate(lines):
        if entry := _in_object(line, start):
            yield entry
            continue
        labels, form = labelled[at]
        ends = [label.start() for label in labels[1:]] + [len(line)]
        for label, end in zip(labels, ends, strict=False):
            following = [(line[label.end() : end], start + label.end())]
            if label is labels[-1] and form == Form.NAMED:
                for below in range(at + 1, min(at + 1 + _MOST_LINES, len(lines))):
                    if labelled[below][1] == Form.NAMED or _SUMS_UP.match(lines[below][0]):
                        break
                    following.append(lines[below])
            before = _BEFORE_ITS_FRAME.search(line, max(0, label.start() - 30), label.start())
            found = _Value(float(before[1]), start + label.end()) if before else _value_in(following)
            if not found:
                continue
            span = (start + (before or label).start(), found.end)
            # The frames within a range get its value by interpolation.
            for number in filter(None, label.group("first", "last")):
                yield Entry(int(number), found.percent, span, min(form, found.form))


def _numbers_in(cells: list[str]) -> list[float]:
    return [float(found[1]) for cell in cells if (found := _CELL.fullmatch(cell))]


def in_frame_tables(text: str) -> Iterator[Entry]:
    """The rows of a table that names its columns, or the columns of one that names its rows."""
    columns: tuple[int, int] | None = None
    frames_across: list[float] = []
    for line, span in lines_of(text):
        cells = line.strip().strip("|").split("|") if "|" in line else re.split(r"[,;\t]", line)
        frames = [at for at, cell in enumerate(cells) if _FRAME_HEADING.fullmatch(cell)]
        values = [at for at, cell in enumerate(cells) if _VALUE_HEADING.search(cell)]
        if frames and values:
            columns = frames[-1], values[-1]
        elif frames == [0]:
            frames_across = _numbers_in(cells)
        elif frames_across and values == [0] and len(_numbers_in(cells)) == len(frames_across):
            for frame, value in zip(frames_across, _numbers_in(cells), strict=True):
                yield Entry(frame, value, span, Form.NAMED)
        elif columns and max(columns) < len(cells):
            frame_cell, value_cell = (cells[at] for at in columns)
            for frame, value in itertools.product(_numbers_in(frame_cell.split("-")), _numbers_in([value_cell])):
                yield Entry(frame, value, span, Form.NAMED)


def in_frame_arrays(text: str) -> Iterator[Entry]:
    """Two JSON lists, of frames and of values; or else pairs, as in [[1, 0], [2, 40]] and {"1": 0, "2": 40}."""
    frames, values = list(_FRAME_COLUMN.finditer(text)), list(_VALUE_COLUMN.finditer(text))
    if frames and values:
        span = (min(frames[-1].start(), values[-1].start()), max(frames[-1].end(), values[-1].end()))
        numbers, percents = re.findall(NUMBER, frames[-1][1]), re.findall(NUMBER, values[-1][1])
        if len(numbers) == len(percents):
            for number, percent in zip(numbers, percents, strict=True):
                yield Entry(float(number), float(percent), span, Form.NAMED)
        return
    pairs = list(_PAIR.finditer(text))
    for pair in pairs if len(pairs) > 1 else []:
        yield Entry(int(pair[1] or pair[3]), float(pair[2] or pair[4]), pair.span(), Form.NAMED)


def in_numbered_lines(text: str) -> Iterator[Entry]:
    """Lines such as "3: 40%". The number may be only a list's own, so the caller must check them."""
    for line, (start, _) in lines_of(text):
        number = _NUMBERED_LINE.match(line)
        if number and (found := _value_in([(line[number.end() :], start + number.end())])):
            yield Entry(int(number[1]), found.percent, (start + number.start(1), found.end), found.form)


def in_bare_list(text: str, count: int) -> Iterator[Entry]:
    """Values without frame numbers, if there is exactly one for each of `count` frames."""
    lists = [list(_NAMED_VALUE.finditer(text))]
    for run in _BARE_LIST.finditer(text):
        values = list(_NUMBER_IN_LIST.finditer(text, *run.span()))
        only_counts = all(value[0] == str(number) for number, value in enumerate(values, 1))
        if not only_counts and (count > 1 or "%" in run[0]):
            lists.append(values)
    fitting = [values for values in lists if len(values) == count]
    for number, value in enumerate(fitting[-1] if fitting else [], 1):
        yield Entry(number, float(value[1]), value.span(), Form.NAMED)
