"""report.html: one offline file. The scores are rendered here; page.js draws the items from embedded JSON."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from embench.report.compare import compare_runs, comparison_tables
from embench.report.items import embedded_json, items_of, pictures_of
from embench.report.runs import Run, by_benchmark
from embench.report.tables import counts_table, figure, notes, standing
from embench.types import PROTOCOLS


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _bar(summary: Mapping[str, Any], protocol: str, scope: str, metric: str) -> dict[str, Any]:
    """A score's text, and where it, its interval and the chance level lie on a bar, in percent."""
    value, bounds = (summary[part][protocol].get(scope, {}).get(metric) for part in ("scores", "intervals"))
    low, high = {"mae": (0, 100), "prc": (-1, 1), "voc": (-1, 1)}.get(metric, (0, 1))

    def place(each: float | None) -> float | None:
        return None if each is None else round(min(100, max(0, 100 * (each - low) / (high - low))), 1)

    return {
        "text": figure(value, metric),
        "bounds": bounds and "–".join(figure(each, metric) for each in bounds),
        "at": place(value),
        "span": bounds and [place(each) for each in bounds],
        "chance": place(summary["chance"].get(scope, {}).get(metric)),
    }


def _score_groups(summaries: Sequence[Mapping[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The rows of the main table under "", then those by design, by instrument type and so on."""
    groups: dict[str, list[dict[str, Any]]] = {}
    scopes = {scope: metrics for summary in summaries for scope, metrics in summary["scores"]["official"].items()}
    for scope, metrics in scopes.items():
        is_task = any(scope in summary["tasks"] for summary in summaries)
        group, _, label = ("", "", scope) if is_task else scope.rpartition("/")
        for metric in metrics:
            bars = [_bar(summary, protocol, scope, metric) for summary in summaries for protocol in PROTOCOLS]
            if scope == "overall" or metric == next(iter(metrics)) or any(bar["at"] is not None for bar in bars):
                chance = next(
                    (value for each in summaries if (value := each["chance"].get(scope, {}).get(metric))), None
                )
                row = {
                    "scope": label,
                    "metric": metric,
                    "bars": bars,
                    "chance": figure(chance, metric) if chance else "",
                }
                is_detail = (
                    not group and scope != "overall" and len(metrics) > 4 and metric not in ("mae", "prc", "tsa")
                )
                groups.setdefault("split, further metrics" if is_detail else group, []).append(row)
    return groups


def _letters(runs: Mapping[str, Run]) -> dict[str, Any] | None:
    """How often each letter is the true one, and how often each run chose it."""
    chosen = {name: [score for score in run.scores if "options" in score.facts] for name, run in runs.items()}
    if not (most := max(chosen.values(), key=len)):
        return None
    series = {"true answers": Counter(score.facts["truth"] for score in most)}
    series |= {name: Counter(score.answer or "none" for score in scores) for name, scores in chosen.items()}
    letters = sorted({letter for score in most for letter in score.facts["options"]})
    return {"letters": [*letters, "none"], "series": series}


def render_page(runs: Sequence[Run]) -> str:
    sections = []
    data: list[dict[str, Any]] = []
    total = sum(len(run.scores) for run in runs)
    for name, named in by_benchmark(runs).items():
        own = list(named.values())
        items, left_out = items_of(own, sum(len(run.scores) for run in own) / total)
        labels = [label + standing(run.summary) for label, run in named.items()]
        data.append({"runs": labels, "items": items})
        sections.append(
            {
                "name": name,
                "title": own[0].benchmark.release.title,
                "runs": [
                    {
                        "label": label,
                        "summary": run.summary,
                        "notes": notes(run.summary),
                        "counts": counts_table(run.summary),
                    }
                    for label, run in zip(labels, own, strict=True)
                ],
                "groups": _score_groups([run.summary for run in own]),
                "has_chance": any(run.summary["chance"] for run in own),
                "letters": _letters(named),
                "comparisons": comparison_tables(name, compare_runs(named))[1:],
                "left_out": left_out,
            }
        )
    pictures, left_out = pictures_of(
        runs, {each["key"] for part in data for item in part["items"] for each in item["media"]}
    )
    script = _asset("page.js")
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        _asset("page.jinja")
    )
    return template.render(
        sections=sections,
        left_out=left_out,
        data=embedded_json({"sections": data, "pictures": pictures}),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
