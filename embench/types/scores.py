"""An item's result, and the metrics that it is given in."""

from dataclasses import dataclass, field
from typing import Any, Literal

PROTOCOLS = ("official", "careful")

Status = Literal["ok", "unparsed", "truncated", "failed"]
# Each metric's value for one item, or None where the item does not count towards it.
Values = dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Metric:
    """All that tables, intervals and the report know about a number.

    Args:
        name: Its key in scores and summaries.
        meaning: One line for a reader.
        higher_is_better: False for an error.
        bounds: The range that its bar is drawn on. With (0, 1) it is taken for a fraction.
        digits: The decimal places to print.
        tolerance: The protocols disagree on an item only if their values differ by more than this.
        pass_mark: The report calls an item right if its value is this good or better.
        is_detail: Short tables show it only for the total, and not for each task.
    """

    name: str
    meaning: str = ""
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    digits: int = 3
    tolerance: float = 0
    pass_mark: float | None = None
    is_detail: bool = False

    @property
    def is_fraction(self) -> bool:
        return tuple(self.bounds) == (0, 1)


@dataclass(slots=True)
class Score:
    """One item's result: the answer read, and each metric's value under each protocol.

    `scopes` are the parts of the summary that it counts in, and `cluster` is what it is resampled with.
    `facts` holds whatever else the totals and the report need.
    """

    id: str
    task: str
    status: Status
    answer: Any = None
    official: Values = field(default_factory=dict)
    careful: Values = field(default_factory=dict)
    disagree: bool = False
    error: str | None = None
    cluster: str = ""
    scopes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
