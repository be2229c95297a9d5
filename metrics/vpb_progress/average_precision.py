"""Average precision over pairs of adjacent anchors, under any weighting of their records."""

import numpy as np

# Draws are taken in blocks of about this many pairs in all, so that the running sums stay in the processor's cache.
_BLOCK_PAIRS = 100_000


class AveragePrecision:
    """The pairs are ranked once, so a weighting costs two running sums: of the positives and of the negatives.

    Args:
        record_of_pair: For each pair, the index of its record.
        is_positive: For each pair, whether it should be ranked first.
        confidence: For each pair, the value that ranks it, highest first.
        careful: Whether tied pairs share one precision. Officially they keep their order.
    """

    def __init__(
        self, record_of_pair: np.ndarray, is_positive: np.ndarray, confidence: np.ndarray, careful: bool
    ) -> None:
        self.careful = careful
        if careful:
            confidence = np.round(confidence, 9)
        ranking = np.argsort(-confidence, kind="stable")
        positive_ranks = np.flatnonzero(is_positive[ranking])
        negative_ranks = np.flatnonzero(~is_positive[ranking])

        # Each positive's precision is measured at a cutoff rank. The careful protocol puts it after all tied pairs.
        cutoffs = positive_ranks
        if careful:
            ascending = -confidence[ranking]
            cutoffs = np.searchsorted(ascending, ascending[positive_ranks], side="right") - 1
        self.last_positive_within_cutoff = np.searchsorted(positive_ranks, cutoffs, side="right") - 1
        self.negatives_within_cutoff = np.searchsorted(negative_ranks, cutoffs, side="right")

        self.record_of_positive = record_of_pair[ranking[positive_ranks]]
        # The negatives that rank below every positive change no precision.
        self.record_of_negative = record_of_pair[ranking[negative_ranks[: self.negatives_within_cutoff.max(initial=0)]]]
        self.positives_of_record = np.bincount(self.record_of_positive)

    def _sum_of_precisions(self, copies: np.ndarray) -> np.ndarray:
        negatives_so_far = np.zeros((len(copies), len(self.record_of_negative) + 1), np.int32)
        copies.take(self.record_of_negative, axis=1).cumsum(axis=1, dtype=np.int32, out=negatives_so_far[:, 1:])
        wrong = negatives_so_far.take(self.negatives_within_cutoff, axis=1)
        positive_copies = copies.take(self.record_of_positive, axis=1)
        found = positive_copies.cumsum(axis=1, dtype=np.int32)
        if self.careful:
            found = found.take(self.last_positive_within_cutoff, axis=1)
            retrieved = np.maximum(found + wrong, 1)
        else:
            # The copies of a resampled pair are ranked one after another, and the middle one's precision is used for
            # all. Both counts are doubled, to keep them whole numbers.
            found = 2 * found - positive_copies + 1
            retrieved = found + 2 * wrong
        return np.asarray((positive_copies * found / retrieved).sum(axis=1))

    def __call__(self, copies: np.ndarray) -> np.ndarray:
        """A value for each draw, or NaN if it has no positives. `copies` is draws x records, in int32."""
        pairs = len(self.record_of_positive) + len(self.record_of_negative)
        step = max(1, _BLOCK_PAIRS // max(1, pairs))
        sums = [self._sum_of_precisions(copies[start : start + step]) for start in range(0, len(copies), step)]
        positives = copies[:, : len(self.positives_of_record)] @ self.positives_of_record
        return np.asarray(np.concatenate(sums) / np.where(positives > 0, positives, np.nan))
