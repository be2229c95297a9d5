"""Seeded models on seeded data, as the Scores of a plain run and its controls. As a script, it prints the rates."""

import json
import random
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from embench.benchmarks.own import Own
from embench.config import Scoring
from embench.diagnosis.diagnose import findings_of
from embench.scoring.repeats import item_score
from embench.strategies import Strategy
from embench.strategies.repeated import Repeat
from embench.types import Reply, Score

RUNS = ("plain", "blind", "reversed")


@dataclass
class Question:
    id: str
    task: str
    cluster: str
    letters: str
    truth: str
    needs_order: bool


def questions(generator, items, clusters, tasks=1, ordered_tasks=1, counts=(4,), share_of_a=0):
    """The answers of the first `ordered_tasks` tasks depend on the frames' order."""
    found = []
    for at in range(items):
        letters = "ABCDEF"[: generator.choice(counts)]
        truth = "A" if generator.random() < share_of_a else generator.choice(letters)
        task, cluster = at % tasks, at * clusters // items
        found.append(Question(f"q{at}", f"task{task}", f"c{cluster}", letters, truth, task < ordered_tasks))
    return found


def choice_score(question, answers, truths, kind="choice"):
    variants = {}
    for rotation, (answer, truth) in enumerate(zip(answers, truths, strict=True)):
        values = {"accuracy": float(answer == truth)}
        facts = {"kind": kind, "options": dict.fromkeys(question.letters, ""), "truth": truth}
        status = "ok" if answer else "unparsed"
        score = Score(question.id, question.task, status, answer, values, values, cluster=question.cluster, facts=facts)
        variants[Repeat(rotation=rotation).step_name("answer")] = score
    return item_score(Strategy(), variants, is_circular=len(answers) > 1)


def choice_runs(asked, model, kind="choice"):
    """`model(question, truth, run)` gives a letter."""
    runs = {}
    for run in RUNS:
        runs[run] = [choice_score(each, [model(each, each.truth, run)], [each.truth], kind) for each in asked]
    runs["circular"] = [
        choice_score(each, [model(each, truth, "circular") for truth in each.letters], each.letters, kind)
        for each in asked
    ]
    return runs


def chooser(generator, accuracy, fault=None):
    """Its errors are drawn anew for every request, which hides a fault better than repeated errors do."""

    def model(question, truth, run):
        if fault == "always A" or (fault == "leans to A" and generator.random() < 0.4):
            return "A"
        if fault == "A on one task" and question.task == "task0":
            return "A"
        if run == "blind" and fault != "memorised":
            return generator.choice(question.letters)
        seen = truth
        if run == "reversed" and question.needs_order and fault not in ("memorised", "blind to order"):
            seen = question.letters[question.letters.index(truth) - 1]
        return seen if generator.random() < accuracy else generator.choice(question.letters.replace(seen, ""))

    return model


def curves(generator, items, clusters, are_ramps=False):
    """Rows of progress, with a label for each second. Most clips stall or fall back, unless they `are_ramps`."""
    rows = []
    for at in range(items):
        seconds = np.arange(generator.randint(5, 10))
        middle, end = (50, 100) if are_ramps else (generator.uniform(10, 90), generator.choice([20, 60, 100, 100]))
        progress = np.interp(seconds, [0, seconds[-1] / 2, seconds[-1]], [0, middle, end]).tolist()
        frames = (seconds * 2).tolist()
        reference = {"split": "", "frames": frames, "progress": progress}
        reference |= {"anchor_frames": frames, "anchor_progress": progress}
        rows.append(
            {"id": f"p{at}", "task": "progress", "kind": "progress", "question": "", "reference": reference}
            | {"cluster": f"c{at * clusters // items}", "fps": 2, "dense_frames": np.arange(frames[-1] + 1)}
        )
    return rows


def curve_runs(rows, model):
    """`model(true values, run)` gives a reply."""
    benchmark = Own("simulated", {}, None)

    def score(row, run):
        return benchmark.score(row, Reply(row["id"], model(row["reference"]["progress"], run)), Scoring())

    return {run: [score(row, run) for row in rows] for run in RUNS}


def as_lines(values):
    return "\n".join(f"Time: {second}s, Progress: {value:.0f}%" for second, value in enumerate(values))


def tracker(generator, noise, fault=None):
    def model(truth, run):
        if fault == "ramp" or (run == "blind" and fault != "memorised"):
            return as_lines(np.linspace(0, 100, len(truth)))
        seen = truth[::-1] if run == "reversed" and fault not in ("memorised", "blind to order") else truth
        values = [value + generator.gauss(0, noise) for value in seen]
        if fault == "JSON":
            return json.dumps([{"time": second, "progress": round(value)} for second, value in enumerate(values)])
        return as_lines(values)

    return model


def choice_trial(seed, fault=None, accuracies=(0.6, 0.7, 0.8, 0.9, 1)):
    generator = random.Random(seed)
    items = generator.choice([40, 60, 100, 200])
    tasks = generator.choice([1, 2, 4, 6])
    counts = generator.choice([(4,), (4,), (2, 3, 4, 5)])
    asked = questions(generator, items, generator.randint(12, items), tasks, generator.randint(1, tasks), counts)
    return choice_runs(asked, chooser(generator, generator.choice(accuracies), fault))


def diluted_trial(seed):
    """The hardest case for a sound model: the order matters in only 7 of 40 items."""
    generator = random.Random(seed)
    return choice_runs(questions(generator, 40, 12, tasks=6), chooser(generator, 0.8))


def curve_trial(seed, fault=None):
    generator = random.Random(seed)
    items = generator.choice([12, 20, 40])
    rows = curves(generator, items, generator.randint(12, items), are_ramps=not fault and generator.random() < 0.2)
    return curve_runs(rows, tracker(generator, generator.choice([0, 3, 6]), fault))


def findings(runs):
    return {finding.check: finding for finding in findings_of(runs, "reversed", Scoring())}


def problems(runs):
    return {check for check, finding in findings(runs).items() if finding.verdict == "problem"}


def _rates(check, trials):
    """How often a check finds a fault, and how often it wrongly says that all is well."""
    verdicts = [findings(runs)[check].verdict for runs in trials]
    return {verdict: verdicts.count(verdict) / len(verdicts) for verdict in ("problem", "ok")}


if __name__ == "__main__":
    SEEDS = range(200)
    for trial in (choice_trial, diluted_trial, curve_trial):
        print(trial.__name__, "sound, any problem:", fmean(bool(problems(trial(seed))) for seed in SEEDS))
    CHECKS = {"memorised": "blind", "blind to order": "frame_order"}
    for fault, check in (CHECKS | dict.fromkeys(["always A", "leans to A", "A on one task"], "position")).items():
        for accuracy in (1, 0.8, 0.6):
            trials = (choice_trial(seed, fault, [accuracy]) for seed in SEEDS)
            print("choice_trial", fault, accuracy, _rates(check, trials))
    for fault, check in (CHECKS | {"ramp": "ramp", "JSON": "format"}).items():
        print("curve_trial", fault, _rates(check, (curve_trial(seed, fault) for seed in SEEDS)))
