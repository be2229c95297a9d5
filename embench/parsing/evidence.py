"""What a reader gives: an answer, the rule that read it, and the words that it was read from."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from embench.parsing.traced import Span

Answer = TypeVar("Answer")


class Rule(StrEnum):
    """Why an answer was read, the strongest evidence first, or why none was. scores.jsonl stores these names."""

    JUDGE = "judge"
    CORRECTED = "corrected"
    MARKED = "marked"
    ALONE = "alone"
    LISTED = "listed"
    CONCLUDED = "concluded"
    MENTIONED = "mentioned"

    HEDGED = "hedged"
    NO_OPTION = "no_option"
    OFF_PICTURE = "off_picture"
    WITHDRAWN = "withdrawn"
    DECLINED = "declined"
    CONFLICT = "conflict"
    NOTHING = "nothing"


# Each rule as the report words it.
MEANINGS = {
    Rule.JUDGE: "the judge read it",
    Rule.CORRECTED: "the reply corrects itself to it",
    Rule.MARKED: "the reply marks it as its answer",
    Rule.ALONE: "it opens the reply or stands alone",
    Rule.LISTED: "it is the reply's final list",
    Rule.CONCLUDED: "the reply's prose concludes with it",
    Rule.MENTIONED: "the reply mentions it, and offers no other",
    Rule.HEDGED: "the reply offers several answers at once",
    Rule.NO_OPTION: "the reply's answer is none of the options",
    Rule.OFF_PICTURE: "on the run's scale, the coordinates lie far outside the picture",
    Rule.WITHDRAWN: "the reply takes its answer back, and gives no other",
    Rule.DECLINED: "the reply declines to answer",
    Rule.CONFLICT: "the reply mentions several answers, and commits to none",
    Rule.NOTHING: "nothing in the reply reads as the kind of answer that was asked for",
}


@dataclass(frozen=True, slots=True)
class Evidence(Generic[Answer]):
    """What a reply answers, and why it is read so.

    Args:
        answer: What was read, or None if the reply commits to nothing.
        rule: Why it was read, or why nothing was.
        span: Where the words that decided it stand, in the text that the reader was given.
    """

    answer: Answer | None
    rule: Rule
    span: Span | None = None

    @property
    def is_committed(self) -> bool:
        """Whether the reply states an answer, and does not merely mention one."""
        return self.answer is not None and self.rule != Rule.MENTIONED
