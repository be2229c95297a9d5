"""Predicted task progress against the labelled curve, as the Video Progress Benchmark scores it."""

from typing import Any

import datasets
import evaluate
import numpy as np

from .progress_rule import score_record, totals


class VpbProgress(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        numbers = datasets.List(datasets.Value("float64"))
        curve = {"frames": numbers, "progress": numbers}
        truth = {"split": datasets.Value("string"), **curve, "anchor_frames": numbers, "anchor_progress": numbers}
        return evaluate.MetricInfo(
            description=__doc__,
            citation="VLAC-Cut and the Video Progress Benchmark, arXiv:2607.09776",
            inputs_description="predictions: {frames, progress}, both empty for none. references: the dataset's.",
            features=datasets.Features(predictions=curve, references=truth),
        )

    def _compute(
        self, predictions: list[Any], references: list[Any], protocol: str = "official", **options: Any
    ) -> dict[str, Any]:
        if protocol not in ("official", "careful"):
            raise ValueError(f"protocol must be 'official' or 'careful', not {protocol!r}")
        records = [score_record(*pair, protocol, **options) for pair in zip(predictions, references, strict=True)]
        values = totals(records, [reference["split"] for reference in references], protocol)(np.ones((1, len(records))))
        scopes = {
            scope: {name: None if np.isnan(value[0]) else float(value[0]) for name, value in metrics.items()}
            for scope, metrics in values.items()
        }
        return {**scopes["overall"], "scopes": scopes, "left_out": records.count(None)}
