"""What `embench diagnose` found, if its diagnosis.json lies beside a run."""

import logging
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from embench.report.runs import Run

log = logging.getLogger("embench")
_VERDICTS = ("problem", "unclear", "ok")


class Finding(BaseModel):
    check: str
    verdict: Literal["problem", "unclear", "ok"]
    says: str


_DIAGNOSIS = TypeAdapter(dict[str, list[Finding]])


def findings_of(run: Run) -> list[Finding]:
    """The findings on the run's benchmark, problems first."""
    path = run.folder.path.resolve().parent / "diagnosis.json"
    if not path.is_file():
        return []
    try:
        diagnosis = _DIAGNOSIS.validate_json(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        log.warning("%s is not a diagnosis, so the report leaves it out; `embench diagnose` writes it again", path)
        return []
    return sorted(diagnosis.get(run.record.benchmark, []), key=lambda finding: _VERDICTS.index(finding.verdict))
