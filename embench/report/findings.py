"""What `embench diagnose` found, if its diagnosis.json lies beside a run."""

import logging
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from embench.report.runs import Run
from embench.store.records import RunRecord
from embench.types import Score, digest_of

log = logging.getLogger("embench")
FILE = "diagnosis.json"
_VERDICTS = ("problem", "unclear", "ok")
_OUT_OF_DATE = "The diagnosis is left out, because the results have changed since. Run `embench diagnose` again."


class Finding(BaseModel):
    check: str
    verdict: Literal["problem", "unclear", "ok"]
    says: str
    results_digest: str | None = None


_DIAGNOSIS = TypeAdapter(dict[str, list[Finding]])


def results_digest(record: RunRecord, scores: Sequence[Score]) -> str:
    """A digest of who answered, how they were asked, and each item's answer and scores."""
    outcomes = [[score.id, score.task, score.status, score.answer, score.official, score.careful] for score in scores]
    return digest_of([record.settings.answerer(), record.settings.asking(), outcomes])[:16]


def findings_of(run: Run) -> list[Finding]:
    """The findings on the run's benchmark, problems first. If they are of other results, one that says so."""
    path = run.folder.path.resolve().parent / FILE
    if not path.is_file():
        return []
    try:
        diagnosis = _DIAGNOSIS.validate_json(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        log.warning("%s is not a diagnosis, so the report leaves it out; `embench diagnose` writes it again", path)
        return []
    findings = diagnosis.get(run.record.benchmark, [])
    digests = {finding.results_digest for finding in findings if finding.results_digest}
    if digests and digests != {results_digest(run.record, run.scores)}:
        log.warning("%s: %s", run.folder.path, _OUT_OF_DATE)
        return [Finding(check="", verdict="unclear", says=_OUT_OF_DATE)]
    return sorted(findings, key=lambda finding: _VERDICTS.index(finding.verdict))
