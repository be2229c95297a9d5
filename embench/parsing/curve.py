"""Progress key points, as (seconds, percent): in any common spelling, and by VPB's own rule."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from embench.parsing.reply_text import marked_answers, spoken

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
_OBJECT = re.compile(r"\{[^{}]{0,2000}+\}")
_BARE_PAIR = re.compile(rf"[\[(]\s{{0,20}}({_N}),\s{{0,20}}({_N})\s{{0,20}}[\])]|\"({_N})s?\":\s?\"?({_N})")
_COLUMN = r"[\"']\s?:\s?\[([^\[\]]*+)\]"
_CELL = re.compile(rf"\s*+~?({_CLOCK}|{_N}(?:{_SECONDS})?)\s?%?\s*+", re.IGNORECASE)

_OFFICIAL_NUMBER = r"[0-9]++(?:\.[0-9]++)?"
_OFFICIAL_TIME = rf"(?:Time|时间)[:：]?\s*+({_OFFICIAL_NUMBER})\s*+s?"
_OFFICIAL_PROGRESS = rf"(?:Progress|进度)[:：]?\s*+([-+]?{_OFFICIAL_NUMBER})\s*+%"
_OFFICIAL_PAIR = re.compile(rf"{_OFFICIAL_TIME}\s*+[,，]?\s*+{_OFFICIAL_PROGRESS}", re.IGNORECASE)
_OFFICIAL_LINE = re.compile(rf"{_OFFICIAL_TIME}|^[^\S\n]*+{_OFFICIAL_PROGRESS}", re.IGNORECASE | re.MULTILINE)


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


def _from_tables(text: str) -> Iterator[tuple[float, float]]:
    columns: tuple[int, int] | None = None
    for line in text.splitlines():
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
                yield _seconds(time[1]), float(value[1])


def _from_lines(text: str) -> Iterator[tuple[float, float]]:
    waiting: float | None = None
    points: list[tuple[bool, tuple[float, float]]] = []
    for line in _OBJECT.sub(lambda match: "\n" + match[0].replace("\n", " ") + "\n", text).splitlines():
        found: dict[str | None, list[str]] = {"named_time": [], "named_progress": [], "time": [], "progress": []}
        for token in _TOKEN.finditer(line):
            found[token.lastgroup].append(token[token.lastgroup or 0])
        times = [_seconds(time) for time in found["named_time"] or found["time"]]
        values = [float(value) for value in found["named_progress"] or found["progress"]]
        named = bool(found["named_progress"] and (found["named_time"] or not times))
        if times and values:
            pairs = zip(times, values, strict=True) if len(times) == len(values) else [(times[-1], values[-1])]
            points += [(named, pair) for pair in pairs]
            waiting = None
        elif times:
            waiting = times[-1]
        elif values and waiting is not None and (named or len(values) == 1):
            points.append((named, (waiting, values[0])))
            waiting = None
    # Beside a list in the form that was asked for, times and percentages in prose are commentary.
    listed = [point for named, point in points if named]
    return iter(listed if len(listed) > 1 else [point for _, point in points])


def _from_arrays(text: str) -> KeyPoints:
    times, values = (re.search(name + _COLUMN, text, re.IGNORECASE) for name in (_TIME_NAME, _PROGRESS_NAME))
    if times and values:
        columns = [[float(number) for number in re.findall(_N, match[1])] for match in (times, values)]
        return list(zip(*columns, strict=True)) if len(columns[0]) == len(columns[1]) else []
    pairs = [(float(a or c), float(b or d)) for a, b, c, d in _BARE_PAIR.findall(text)]
    return pairs if len(pairs) > 1 else []


def _key_points(text: str) -> KeyPoints:
    """The points of the first reader that finds several, or else the first single point that any finds."""
    best: KeyPoints = []
    for read in (_from_tables, _from_lines, _from_arrays):
        points = list(read(text))
        if len(points) > 1:
            return points
        if not best:
            best = points
    return best


def parse_curve(reply: str) -> KeyPoints:
    """The key points at their stated times, from lines, prose, tables or JSON; empty if there are none."""
    text = spoken(reply)
    # A marked answer replaces any draft before it, unless it only sums the list up with one value.
    answers = marked_answers(text)
    if answers:
        marked = _key_points(answers[0])
        if len(marked) > 1:
            return _merged(marked)
    return _merged(_key_points(text))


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
