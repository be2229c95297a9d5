"""The share of points that fall on their masks, as BEAR scores pointing."""

from typing import Any

import datasets
import evaluate
import numpy as np

from .point_rule import hits


class PointInMask(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        point = datasets.List(datasets.Value("float64"))
        return evaluate.MetricInfo(
            description=__doc__,
            citation="BEAR, arXiv:2510.08759",
            inputs_description="predictions: [x, y] as fractions, or []. references: mask images.",
            features=datasets.Features(predictions=point, references=datasets.Image()),
        )

    def _compute(self, predictions: list[Any], references: list[Any], protocol: str = "official") -> dict[str, Any]:
        if protocol not in ("official", "careful"):
            raise ValueError(f"protocol must be 'official' or 'careful', not {protocol!r}")
        masks = (np.asarray(mask.convert("L")) > 0 for mask in references)
        scores = [hits(point or [], mask, protocol) for point, mask in zip(predictions, masks, strict=True)]
        return {"accuracy": sum(scores) / len(scores) if scores else None}
