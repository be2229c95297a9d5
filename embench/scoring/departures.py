"""How a run departs from its publisher's protocol, and whether it may stand beside published results."""

from collections.abc import Sequence

from embench.benchmarks import Benchmark
from embench.config import Settings
from embench.config.flags import declared_departures
from embench.data.odd_rows import BY_REQUEST, OddRow, published_counts
from embench.errors import counted, listing
from embench.store.records import Chosen, RunRecord, StoredReply
from embench.types import Item, Score

_DECODING_ARGUMENTS = ("temperature", "do_sample", "num_beams", "top_p")
# It is still the benchmark if this share of its rows is set aside, or if its publisher has revised that share.
_REVISED_AT_MOST = 0.02
_ODD_ROWS_NAMED = 20


def _sampling(frames: int | None, fps: float | None) -> str | None:
    if frames:
        return f"{frames} frames"
    return f"{fps:g} fps" if fps else None


def _order_departures(settings: Settings) -> list[str]:
    if not settings.frame_order:
        return []
    return [f"frames {settings.frame_order}, as a control, and graded against the unchanged labels"]


def control_departures(settings: Settings, scores: Sequence[Score]) -> list[str]:
    """What must be said even of a user's own table, which has no protocol: that the run is only a control."""
    found = _order_departures(settings)
    if settings.baseline == "ramp":
        others = sum(score.facts["kind"] != "progress" for score in scores)
        unanswered = f", which leaves {counted(others, 'item', 'items')} of other kinds unanswered" if others else ""
        found.append(f"the ramp baseline{unanswered}")
    return found


def protocol_departures(benchmark: Benchmark, run: RunRecord, scores: Sequence[Score]) -> list[str]:
    """How the items were asked and scored differently."""
    settings = run.settings
    found = []
    if run.imported:
        found.append("replies made elsewhere, under settings that embench cannot check")
    elif settings.baseline != "ramp" and not benchmark.has_publishers_prompt(settings):
        found.append("the user's own prompt" if settings.own_template else "our wording of the prompt")
    found += declared_departures(settings)
    found += _order_departures(settings)
    usual_limit = benchmark.token_limit(settings)
    if settings.max_new_tokens not in (None, usual_limit) or settings.tokens_per_frame:
        more = f" and {settings.tokens_per_frame} for each frame" if settings.tokens_per_frame else ""
        found.append(f"at most {settings.max_new_tokens} new tokens{more}, not the usual {usual_limit}")

    arguments = settings.identity.get("model_arg", {})
    if decoding := {name: value for name, value in arguments.items() if name in _DECODING_ARGUMENTS}:
        found.append(f"decoding with {decoding}")
    kinds = {score.facts["kind"] for score in scores}
    for kind, rule in (benchmark.official_rules or {}).items():
        if kind in kinds:
            found += rule.departures(settings)
    sampled = _sampling(settings.frames, settings.fps)
    usual = _sampling(benchmark.frames, benchmark.fps)
    if sampled and usual and sampled != usual:
        found.append(f"{sampled}, not {usual}")
    return list(dict.fromkeys(found + benchmark.departures(settings, run.scoring, scores)))


def shown_departures(benchmark: Benchmark, items: Sequence[Item], replies: Sequence[StoredReply]) -> list[str]:
    """The replies that were shown a file which the protocol leaves out, as earlier releases did on some BEAR tasks."""
    most_shown = {}
    for item in items:
        if item.is_row and (unused := benchmark.release.unused_media(dict(item))):
            most_shown[item.id] = sum(bool(item.get(column)) for column in ("image", "video") if column not in unused)
    ids = [reply.id for reply in replies if reply.id in most_shown and len(reply.shown) > most_shown[reply.id]]
    if not ids:
        return []
    return [
        f"{counted(len(ids), 'reply', 'replies')} saw an image that the publisher does not show ({listing(ids, 3)}), "
        "which `embench run` with --ask-again mends"
    ]


def odd_row_departures(odd_rows: Sequence[OddRow]) -> list[str]:
    """The odd rows by name and cause. Those that are set aside come first."""
    ordered = sorted(odd_rows, key=lambda row: row.is_scored)
    found = []
    for row in ordered[:_ODD_ROWS_NAMED]:
        found.append(f"{row.name} is {'odd, but scored' if row.is_scored else 'set aside'} ({row.cause})")
    if rest := ordered[_ODD_ROWS_NAMED:]:
        set_aside = sum(not row.is_scored for row in rest)
        found.append(f"{len(rest):,} more odd rows, {set_aside:,} of them set aside, which summary.md names")
    return found


def coverage(benchmark: Benchmark, run: RunRecord, chosen: Chosen, items: int) -> tuple[list[str], bool]:
    """How the items differ from the published benchmark, and whether they are that benchmark, whole."""
    release = benchmark.release
    sizes = {task: data.rows for task, data in run.data.tasks.items() if task in chosen.tasks}
    usual_tasks = [task for task in release.tasks if task not in release.on_request]
    found = []
    odd_rows = run.data.odd_rows
    if items + sum(row.cause == BY_REQUEST for row in odd_rows) < sum(sizes.values()):
        found.append(f"{items:,} of {sum(sizes.values()):,} items (--limit {chosen.limit})")
    if usual_tasks and set(chosen.tasks) > set(usual_tasks):
        further = [task for task in chosen.tasks if task not in usual_tasks]
        found.append(f"also {listing(further, 3)}, beyond the {len(usual_tasks)} usual tasks")
    elif usual_tasks and set(chosen.tasks) != set(usual_tasks):
        found.append(f"only {listing(chosen.tasks, 3)}, of {len(usual_tasks)} tasks")
    set_aside = sum(not row.is_scored for row in odd_rows)
    is_whole = bool(usual_tasks) and not found and set_aside <= _REVISED_AT_MOST * (items + set_aside)

    if odd_sizes := release.size_differences(published_counts(sizes, odd_rows)):
        published = sum(size for tasks, size in release.sizes.items() if set(tasks) <= set(usual_tasks))
        is_revision = run.data.repo == release.repo and abs(items - published) <= _REVISED_AT_MOST * published
        is_whole = is_whole and is_revision
        others = "; other tasks differ too" if len(odd_sizes) > 1 else ""
        found.append(f"not the data as published ({odd_sizes[0]}{others})")
    return found, is_whole
