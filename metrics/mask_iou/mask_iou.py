"""Mean intersection over union of boxes with masks, as BEAR scores boxes."""

from typing import Any

import datasets
import evaluate
import numpy as np

from .box_rule import overlap


class MaskIou(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        box = datasets.List(datasets.Value("float64"))
        return evaluate.MetricInfo(
            description=__doc__,
            citation="BEAR, arXiv:2510.08759",
            inputs_description="predictions: [x1, y1, x2, y2] as fractions, or []. references: mask images.",
            features=datasets.Features(predictions=box, references=datasets.Image()),
        )

    def _compute(self, predictions: list[Any], references: list[Any], protocol: str = "official") -> dict[str, Any]:
        if protocol not in ("official", "careful"):
            raise ValueError(f"protocol must be 'official' or 'careful', not {protocol!r}")
        masks = (np.asarray(mask.convert("L")) > 0 for mask in references)
        rows = [overlap(box or [], mask, protocol) for box, mask in zip(predictions, masks, strict=True)]
        return {name: sum(row[name] for row in rows) / len(rows) if rows else None for name in ("iou", "box_iou")}
