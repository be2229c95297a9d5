"""Finds whether a reply says yes or no. It is read as a choice between those two words."""

import re
from dataclasses import replace

from embench.parsing.choice import choice_evidence
from embench.parsing.evidence import Evidence, Rule
from embench.parsing.traced import Traced

# These letters are themselves short for the answers, so that a reply of "A" names neither.
_OPTIONS = {"Y": "yes", "N": "no"}
# Another word counts only if it is a clause by itself: "True." does, and "its true size" does not.
_OTHER_WORD = re.compile(
    r"(?:^|(?<=[\s*\"'>{:：]))(?<!not )(?<!n't )(?<!\bbe )(?<!that is )(?<!that's )"
    r"(?:(?P<yes>yeah|yep|yup|true|是的?|可以)|nope|nah|false|不是|否|不可以|不能)(?= ?(?:[.,!*\"'<}，。]|$))",
    re.IGNORECASE | re.MULTILINE,
)
# "Yes it can" lacks only its comma.
_BEFORE_CLAUSE = re.compile(r"\A\W{0,4}(?:yes|no)(?= (?:and )?(?:it|they|there|the|you)\b)", re.IGNORECASE)
_OTHER_CASE = re.compile(r"\b(?:otherwise|if not|depends)\b", re.IGNORECASE)


def yes_no_evidence(reply: str, cut: bool = False) -> Evidence[str]:
    """Whether the reply commits to "yes" or to "no", if either, and why.

    Args:
        reply: The model's reply, whole.
        cut: Whether the reply is unfinished. Then only an outright statement counts.
    """
    plain = Traced(reply).sub(_OTHER_WORD, lambda match: "yes" if match["yes"] else "no")
    plain = plain.sub(_BEFORE_CLAUSE, lambda match: f"{match[0]},")
    evidence = choice_evidence(plain.text, _OPTIONS, cut)
    if evidence.rule == Rule.MENTIONED and _OTHER_CASE.search(plain.text):
        evidence = replace(evidence, answer=None, rule=Rule.HEDGED)
    answer = _OPTIONS[evidence.answer] if evidence.answer else None
    return replace(evidence, answer=answer, span=plain.origin(evidence.span) if evidence.span else None)
