"""VPB's arithmetic: one record's values, and their totals under any weighting of the records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Totals = dict[str, dict[str, np.ndarray]]
_TIE = 1e-9


def _ranks(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, kind="stable")
    tie = np.concatenate([[0], np.cumsum(np.diff(values[order]) > _TIE)])
    ranks = np.empty(len(values))
    ranks[order] = (np.bincount(tie, np.arange(len(values))) / np.bincount(tie))[tie]
    return ranks - ranks.mean()


def _spearman(predicted: np.ndarray, truth: np.ndarray, if_constant: float | None) -> float | None:
    ours, theirs = _ranks(predicted), _ranks(truth)
    if not theirs.any():
        return None
    return float(ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs))) if ours.any() else if_constant


def _is_expert(split: str) -> bool:
    return "expert" in split.split("_")


def score_record(
    prediction: Mapping[str, Sequence[float]],
    reference: Mapping[str, Any],
    protocol: str = "official",
    threshold: float = 90.0,
    clip: Sequence[float] | None = None,
    interpolate: bool = True,
) -> dict[str, Any] | None:
    """What one record adds to the totals, or None if the protocol leaves it out."""
    careful = protocol == "careful"
    frames, curve = (np.asarray(prediction[key], dtype=float) for key in ("frames", "progress"))
    if len(frames) != len(curve) or not np.isfinite([frames, curve]).all():
        raise ValueError(f"a prediction needs one finite value per frame: {len(frames)} frames, {len(curve)} values")
    if not careful and not (len(frames) and (interpolate or np.isin(reference["frames"], frames).all())):
        return None
    if not len(frames):
        frames, curve = np.zeros(1), np.zeros(1)
    frames, slot = np.unique(frames, return_inverse=True)
    curve = np.bincount(slot, curve) / np.bincount(slot)
    if clip is not None:
        curve = np.clip(curve, clip[0], clip[1])
    predicted, truth = np.interp(reference["frames"], frames, curve), np.asarray(reference["progress"], dtype=float)
    if_constant = 0.0 if careful else None
    return {
        "mae": float(np.abs(predicted - truth).mean()),
        "prc": _spearman(predicted, truth, if_constant),
        "voc": _spearman(predicted, np.arange(len(truth)), if_constant) if _is_expert(reference["split"]) else None,
        "success": bool(truth[-1] >= threshold),
        "predicted_success": bool(predicted[-1] >= threshold),
        "changes": np.diff(reference["anchor_progress"]).tolist(),
        "predicted_changes": np.diff(np.interp(reference["anchor_frames"], frames, curve)).tolist(),
    }


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom != 0)


def _average_precision(
    owner: np.ndarray, positive: np.ndarray, score: np.ndarray, careful: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Sorts the anchor pairs once, so that each weighting of their records (`owner`) costs two running sums."""
    score = np.round(score, 9) if careful else score
    order = np.argsort(-score, kind="stable")
    owner, hits, falling = owner[order], np.flatnonzero(positive[order]), -score[order]
    # Carefully, a hit's precision is taken at the end of its run of ties, so that their order has no effect.
    ends = np.searchsorted(falling, falling[hits], side="right") - 1 if careful else hits
    hit_ends = np.searchsorted(hits, ends, side="right") - 1

    def compute(weights: np.ndarray) -> np.ndarray:
        counts = weights.astype(np.int32)
        own = counts.take(owner[hits], axis=1)
        seen = counts.take(owner, axis=1).cumsum(axis=1, dtype=np.int32).take(ends, axis=1)
        found = own.cumsum(axis=1, dtype=np.int32).take(hit_ends, axis=1)
        # Officially, the copies of a resampled pair stand one after another; their middle stands for all.
        back = 0 if careful else (own - 1) / 2
        return ratio((own * (found - back) / np.maximum(seen - back, 1)).sum(axis=1), own.sum(axis=1))

    return compute


def _scope(records: list[dict[str, Any]], protocol: str, expert: bool) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    means = {name: np.array([record[name] for record in records], dtype=float) for name in ("mae", "prc", "voc")}
    if not expert:
        means["voc"][:] = np.nan
    true, said = (np.array([record[key] for record in records], dtype=bool) for key in ("success", "predicted_success"))
    means["tsa"] = (true == said).astype(float)
    owner = np.repeat(np.arange(len(records)), [len(record["changes"]) for record in records])
    change, guess = (
        np.array([x for record in records for x in record[key]]) for key in ("changes", "predicted_changes")
    )
    rises = _average_precision(owner, change > 0, guess, protocol == "careful")
    falls = _average_precision(owner, change < 0, -guess, protocol == "careful")

    def compute(weights: np.ndarray) -> dict[str, np.ndarray]:
        out = {name: ratio(weights @ np.nan_to_num(row), weights @ ~np.isnan(row)) for name, row in means.items()}
        wrong = weights @ (true != said)
        for name, agreed in (("f1_success", true & said), ("f1_failure", ~true & ~said)):
            out[name] = ratio(2 * (weights @ agreed), 2 * (weights @ agreed) + wrong)
        out["macro_f1"] = (out["f1_success"] + out["f1_failure"]) / 2
        out["ap_positive"], out["ap_negative"] = rises(weights), falls(weights)
        out["macro_ap"] = (out["ap_positive"] + out["ap_negative"]) / 2
        return out

    return compute


def scopes_of(split: str) -> list[str]:
    """The scopes that a split's records count in."""
    return ["overall", split, *({"seen", "unseen"} & set(split.split("_")[1:]))]


def totals(records: Sequence[dict[str, Any] | None], splits: Sequence[str], protocol: str) -> Callable[..., Totals]:
    """A function from weights (draws x records, whole numbers) to every scope's metrics, one value a draw."""
    members: dict[str, list[int]] = {scope: [] for scope in ("overall", *sorted(set(splits)))}
    # VPB's own order of splits is alphabetical, and officially it breaks ties.
    for at in sorted(range(len(splits)), key=lambda at: splits[at]):
        for scope in dict.fromkeys(scopes_of(splits[at])):
            members.setdefault(scope, []).extend([at] if records[at] else [])
    scopes = {
        scope: _scope([records[at] or {} for at in rows], protocol, _is_expert(scope))
        for scope, rows in members.items()
    }
    return lambda weights: {scope: compute(weights[:, members[scope]]) for scope, compute in scopes.items()}
