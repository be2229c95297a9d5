"""The check `format`: what the model loses by how it writes its answers. It needs no requests."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from embench.config import Scoring
from embench.diagnosis.estimates import Estimate, estimate
from embench.diagnosis.findings import Finding, Verdict, bounds, figures_of, nothing_to_compare, number, too_few
from embench.diagnosis.points import BEST, is_curve, points_of
from embench.kinds.conventions import Fit, better_convention, declared_convention, flags_for
from embench.scoring.intervals import MIN_CLUSTERS
from embench.scoring.repeats import reply_scores
from embench.types import Score

# In points: a clear loss is a problem from this size.
_LEAST_LOSS = 2
# A share of replies is a problem if it is clearly above this. So is what stretching adds to the curves' error.
_TOLERATED = 5
# All is well only if each of these is clearly below this.
_SMALL = 10


def _share(scores: Sequence[Score], holds: Callable[[Score], bool]) -> Estimate:
    """The percentage of replies of which something holds."""
    shares = [BEST * fmean(map(holds, reply_scores([score]))) for score in scores]
    share = estimate(shares, [score.cluster for score in scores])
    return replace(share, low=max(share.low, 0)) if share.has_interval else share


def _loss(scores: Sequence[Score]) -> Estimate | None:
    """The careful points less the official ones, on the items that have both."""
    losses, clusters = [], []
    for score in scores:
        careful, official = points_of(score, score.careful), points_of(score, score.official)
        if careful is not None and official is not None:
            losses.append(careful - official)
            clusters.append(score.cluster)
    return estimate(losses, clusters) if losses else None


def _finding(measure: str, amount: Estimate, is_problem: bool, says: str) -> Finding:
    """`says` may have a place, {}, for the amount's interval."""
    verdict: Verdict = "unclear"
    if is_problem:
        verdict = "problem"
    elif amount.high < _SMALL and amount.value < _TOLERATED:
        verdict = "ok"
    says = says.format(f" {bounds(amount, sign='')}" if amount.has_interval else "")
    return Finding("format", verdict, says, {"measure": measure, **figures_of(amount)})


def _without_loss(measure: str, loss: Estimate) -> Finding:
    """The finding where the official score is no worse than the careful one."""
    says = "the official rule and a careful reading give the same score"
    if number(loss.value) != "0":
        interval = f" {bounds(-loss, sign='')}" if loss.has_interval else ""
        says = f"the official rule scores it {number(-loss.value)} points{interval} better than a careful reading"
    return _finding(measure, loss, False, says)


def _is_no_loss(loss: Estimate) -> bool:
    return round(loss.value, 1) <= 0


def _lost_points(scores: Sequence[Score]) -> Finding | None:
    loss = _loss([score for score in scores if not is_curve(score)])
    if loss is None:
        return None
    if _is_no_loss(loss):
        return _without_loss("lost_points", loss)
    is_problem = loss.low > 0 and loss.value >= _LEAST_LOSS
    says = f"{number(loss.value)} points{{}} are lost to format"
    if is_problem:
        says += ": the official rule misses answers that are right when read carefully"
    return _finding("lost_points", loss, is_problem, says)


def _dropped_curves(curves: Sequence[Score]) -> Finding | None:
    def is_dropped(reply: Score) -> bool:
        return reply.answer is not None and points_of(reply, reply.official) is None

    if not curves:
        return None
    share = _share(curves, is_dropped)
    is_problem = share.low > _TOLERATED
    says = f"{number(share.value)}%{{}} of the curves are lost to format"
    if not share.value:
        says = "the official rule drops no curve that a careful reading finds"
    if is_problem:
        says += ": the official rule cannot read them, and leaves them out of its scores"
    return _finding("dropped_curves", share, is_problem, says)


def _stretched_curves(curves: Sequence[Score]) -> Finding | None:
    loss = _loss(curves)
    if loss is None:
        return None
    if _is_no_loss(loss):
        return _without_loss("added_error", loss)
    is_problem = loss.low > _TOLERATED
    says = f"the official rule's stretching adds {number(loss.value)} points{{}} to the error"
    if is_problem:
        says = f"{number(loss.value)} points{{}} are lost to format: the official rule stretches or misreads its curves"
    return _finding("added_error", loss, is_problem, says)


def _unreadable(scores: Sequence[Score]) -> Finding:
    """Replies with no answer are misses under both protocols, so no difference between those shows them."""
    share = _share(scores, lambda reply: reply.answer is None)
    cut = _share(scores, lambda reply: reply.answer is None and reply.status == "truncated")
    says = f"{number(share.value)}%{{}} of the replies give no answer that can be read"
    if not share.value:
        says = "every reply has an answer that can be read"
    if cut.value > share.value / 2:
        says += ", mostly because they are cut off (raise --max-new-tokens)"
    return _finding("unreadable_replies", share, share.low > _TOLERATED, says)


def _other_convention(scores: Sequence[Score], scoring: Scoring) -> Finding | None:
    """Both protocols take points and boxes in the declared convention, so no difference between those shows this."""
    better = better_convention(reply_scores(scores), scoring)
    if better is None:
        return None

    def gained(reply: Score) -> int:
        fits = reply.facts.get("fits") or {}
        return int(fits.get(better) == Fit.ON_MASK) - int(fits.get(declared_convention(scoring)) == Fit.ON_MASK)

    located = [score for score in scores if "fits" in score.facts]
    gains = [BEST * fmean(map(gained, reply_scores([score]))) for score in located]
    gain = estimate(gains, [score.cluster for score in located])
    says = f"its coordinates fit another convention: score it with `{flags_for(better, scoring)}`"
    if gain.value > 0:
        says += f", and a further {number(gain.value)}%{{}} of them are on their masks"
    finding = _finding("other_convention", gain, gain.low > 0, says)
    # Coordinates that miss their masks either way are still not in the format that was asked for.
    return replace(finding, verdict="unclear") if finding.verdict == "ok" else finding


def _worth_telling(parts: Sequence[Finding], verdict: Verdict) -> list[Finding]:
    """The parts that have this verdict. Of those that amount to less than a point, one is enough."""
    deciding = [part for part in parts if part.verdict == verdict]
    return [part for part in deciding if abs(part.figures["difference"]) >= 1] or deciding[:1]


def check_format(plain: Sequence[Score], scoring: Scoring) -> Finding:
    scores = [score for score in plain if score.status != "failed"]
    failed = len(plain) - len(scores)
    if not scores:
        return nothing_to_compare("format").without_failed(failed)

    curves = [score for score in scores if is_curve(score)]
    found = [_other_convention(scores, scoring), _lost_points(scores), _dropped_curves(curves)]
    found += [_stretched_curves(curves), _unreadable(scores)]
    parts = [part for part in found if part]
    verdict = min((part.verdict for part in parts), key=("problem", "unclear", "ok").index)
    told = _worth_telling(parts, verdict)
    amounts = "; ".join(part.says for part in told)
    figures = told[0].figures | {part.figures["measure"]: part.figures["difference"] for part in parts}

    clusters = len({score.cluster for score in scores})
    if verdict == "problem":
        says = amounts[0].upper() + amounts[1:]
    elif verdict == "ok":
        says = f"Its format does no harm: {amounts}"
    elif clusters < MIN_CLUSTERS:
        says = f"{too_few(clusters)} ({amounts})"
    else:
        says = f"So far {amounts}, but it takes more items to tell whether its format does harm"
    return Finding("format", verdict, says, figures).without_failed(failed)
