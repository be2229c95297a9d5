"""BEAR's totals: tasks are means, categories are means of tasks, and the score is the mean of the six categories."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from embench.benchmarks.bear.release import CATEGORIES
from embench.benchmarks.totals import Totals, mean_where_defined, means, values_of
from embench.metrics.vpb_progress.progress_rule import ratio
from embench.types import Metric, Score

METRICS = (
    Metric("score", "The mean of the six categories, each of which is the mean of its tasks."),
    Metric("episode_accuracy", "The share of episodes in which every step is right."),
)
# The metric by which a category's tasks count, where it is not accuracy.
_TASK_METRIC = {"bbox": "iou", "long_horizon": "episode_accuracy"}


class BearTotals:
    def __init__(self, scores: Sequence[Score], protocol: str) -> None:
        self.task_means = means([replace(score, scopes=[score.task]) for score in scores], protocol)
        episodes: dict[str, list[int]] = {}
        for at, score in enumerate(scores):
            if score.task == "long_horizon":
                episodes.setdefault(score.cluster, []).append(at)

        self.is_counted = np.ones(len(scores))
        # An episode is a cluster, so all its steps have one weight, and the first step stands for it.
        self.first_steps: list[int] = []
        solved = []
        for steps in episodes.values():
            if any(scores[at].status == "failed" for at in steps):
                self.is_counted[steps] = 0
                continue
            self.first_steps.append(steps[0])
            solved.append(math.prod(values_of(scores[at], protocol)["accuracy"] or 0 for at in steps))
        self.solved = np.array(solved)

    def __call__(self, weights: np.ndarray) -> Totals:
        tasks = self.task_means(weights * self.is_counted)
        if "long_horizon" in tasks:
            episode_weights = weights[:, self.first_steps]
            episode_accuracy = ratio(episode_weights @ self.solved, episode_weights.sum(axis=1))
            tasks["long_horizon"] = {"episode_accuracy": episode_accuracy, **tasks["long_horizon"]}

        totals: Totals = {"overall": {}}
        category_scores = []
        for category, names in CATEGORIES.items():
            present = {task: tasks[task] for task in names if task in tasks}
            metric = _TASK_METRIC.get(category, "accuracy")
            cells = np.array([values[metric] for values in present.values()]).reshape(len(present), len(weights))
            score = mean_where_defined(cells)
            category_scores.append(score)
            if present:
                totals[category] = {"score": score}
            # The category long_horizon and its one task have the same name, so they share an entry.
            for task, values in present.items():
                totals.setdefault(task, {}).update(values)
        totals["overall"]["score"] = np.mean(category_scores, axis=0)
        return totals
