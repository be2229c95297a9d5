"""The checks `blind` and `frame_order`: whether the model needs the pictures, and the order of the frames."""

from collections.abc import Callable, Collection, Mapping, Sequence

from embench.diagnosis.comparison import Comparison, Outcome, paired
from embench.diagnosis.findings import Finding, Verdict, nothing_to_compare, number, the_tasks, too_few
from embench.diagnosis.points import is_curve
from embench.types import Score

# Gives a comparison its verdict and its sentence.
Reader = Callable[[Comparison], tuple[Verdict, str]]
_NO_WORSE = (Outcome.SAME_ANSWERS, Outcome.AS_WELL, Outcome.BETTER)
_WORSE = (Outcome.SLIGHTLY_WORSE, Outcome.WORSE)
# Curves and other answers are compared apart. If a benchmark has both, the verdict that comes first here is given.
_PRECEDENCE = ("problem", "ok", "unclear")


def _tasks_with(tasks: Mapping[str, Comparison], outcomes: Collection[Outcome]) -> list[str]:
    return [task for task, comparison in tasks.items() if comparison.outcome in outcomes]


def _with_figures(names: Sequence[str], tasks: Mapping[str, Comparison]) -> str:
    return the_tasks({task: tasks[task].in_words() for task in names})


def _read_blind(whole: Comparison) -> tuple[Verdict, str]:
    figures = whole.in_words()
    if whole.outcome == Outcome.TOO_FEW:
        return "unclear", f"{too_few(whole.drop.clusters)} (without the pictures: {figures})"
    if whole.is_truth_a_ramp:
        return "unclear", f"The true progress is close to a ramp, which takes no pictures to guess ({figures})"
    if whole.outcome == Outcome.SAME_ANSWERS:
        return "problem", f"It scores as well without the pictures: not one answer changes ({figures})"
    if whole.outcome == Outcome.AS_WELL:
        return "problem", f"It scores as well without the pictures ({figures})"
    if whole.outcome == Outcome.SLIGHTLY_WORSE:
        return "problem", f"It scores almost as well without the pictures ({figures})"
    if whole.outcome == Outcome.BETTER:
        return "problem", f"It scores better without the pictures than with them ({figures})"

    tasks = {task: own for task, own in whole.by_task().items() if not own.is_truth_a_ramp}
    if unseen := _tasks_with(tasks, _NO_WORSE):
        return "problem", f"It scores as well without the pictures on {_with_figures(unseen, tasks)}"
    if whole.outcome == Outcome.WORSE and whole.unanswered > 50:
        return "ok", (
            f"It does worse without the pictures ({figures}), but {number(whole.unanswered)}% of those replies "
            "give no answer, which would hide memorised answers"
        )
    if whole.outcome == Outcome.WORSE:
        return "ok", f"It uses the pictures: it does worse without them ({figures})"
    if whole.outcome == Outcome.NO_LEAD:
        return "unclear", f"{whole.lead_in_words()}, so taking the pictures away shows nothing"
    return "unclear", f"It takes more items to tell whether it uses the pictures (without them: {figures})"


def _read_order(whole: Comparison, order: str) -> tuple[Verdict, str]:
    doing = "Reversing the frames" if order == "reversed" else "Shuffling the frames"
    figures = whole.in_words()
    unused = "the model is not using their order"
    if whole.outcome == Outcome.TOO_FEW:
        return "unclear", f"{too_few(whole.drop.clusters)} (with the frames {order}: {figures})"
    if whole.outcome == Outcome.SAME_ANSWERS:
        return "problem", f"{doing} changes nothing: {unused} (not one answer differs; {figures})"
    if whole.outcome == Outcome.BETTER:
        return "problem", f"{doing} improves its score: the model misreads their order ({figures})"

    tasks = whole.by_task()
    # A curve can follow the frames and still be no better than the ramp, above all where the truth is one.
    if whole.outcome in _WORSE or (whole.is_curves and whole.drop.low > 0):
        says = f"It uses the frames' order: it does worse with them {order} ({figures})"
        if untouched := _tasks_with(tasks, _NO_WORSE):
            says += f", though not on {the_tasks(dict.fromkeys(untouched, ''))}"
        return "ok", says
    # Tasks that do not depend on the order can hide those that do.
    if touched := _tasks_with(tasks, _WORSE):
        return "ok", f"It uses the frames' order: with them {order} it does worse on {_with_figures(touched, tasks)}"
    if whole.outcome == Outcome.NO_LEAD:
        return "unclear", f"{whole.lead_in_words()}, so {doing.lower()} shows nothing"
    if hinted := [task for task, own in tasks.items() if own.hints_at_drop]:
        return "unclear", f"It takes more items to be sure that it uses the order on {_with_figures(hinted, tasks)}"
    if whole.outcome == Outcome.AS_WELL and not whole.hints_at_drop:
        by_luck = " by more than luck would" if whole.drop.value > 0 else ""
        return "problem", f"{doing} does not lower its score{by_luck}: {unused} ({figures})"
    return "unclear", f"It takes more items to tell whether it uses the frames' order ({order}: {figures})"


def _check(name: str, plain: Sequence[Score], control: Sequence[Score], curves_protocol: str, read: Reader) -> Finding:
    pairs, failed = paired(plain, control, curves_protocol)
    curves = [pair for pair in pairs if is_curve(pair.score)]
    others = [pair for pair in pairs if not is_curve(pair.score)]
    findings = []
    for group, protocol in ((others, "careful"), (curves, curves_protocol)):
        if not group:
            continue
        comparison = Comparison(group)
        verdict, says = read(comparison)
        if curves and others:
            says += ", among the progress items" if comparison.is_curves else ", among all but the progress items"
        findings.append(Finding(name, verdict, says, {"protocol": protocol, **comparison.figures()}))
    finding = min(findings, key=lambda each: _PRECEDENCE.index(each.verdict), default=nothing_to_compare(name))
    return finding.without_failed(failed)


def check_blind(plain: Sequence[Score], blind: Sequence[Score]) -> Finding:
    # Without the clip a model cannot know its length. The official rule stretches a curve, so that does not count.
    return _check("blind", plain, blind, "official", _read_blind)


def check_frame_order(plain: Sequence[Score], reordered: Sequence[Score], order: str) -> Finding:
    return _check("frame_order", plain, reordered, "careful", lambda whole: _read_order(whole, order))
