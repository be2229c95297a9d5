"""VPB: the model sees two labelled frames for each second, and its curve is compared with the truth once a second."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from embench.benchmarks.base import Benchmark
from embench.benchmarks.published import published_table
from embench.benchmarks.result_files import Answered, json_lines, only_run
from embench.benchmarks.totals import Totaller
from embench.benchmarks.vpb.official import POOLED_METRICS, VpbCurve, as_key_points, progress_totals
from embench.benchmarks.vpb.release import VpbRelease
from embench.config import Scoring, Settings
from embench.config.flags import declared_departures
from embench.errors import counted
from embench.kinds.progress_grading import input_frames
from embench.metrics.vpb_progress.progress_rule import scopes_of
from embench.metrics.vpb_progress.sampling import frames_at_rate
from embench.types import Clip, Score

_PUBLISHED = """
scope   | metric      | VLAC-Cut | Chrono-GVL, Gemini-3.1-Pro | Chrono-GVL, Gemini-3.5-Flash
overall | mae         | 7.56     | 12.80                      | 12.84
overall | prc         | 0.926    | 0.900                      | 0.896
overall | tsa         | 84.30    | 86.15                      | 86.69
overall | macro_f1    | 75.59    | 70.44                      | 67.28
overall | ap_positive | 95.90    | 93.65                      | 94.40
overall | ap_negative | 39.46    | 17.92                      | 22.00
"""


class Vpb(Benchmark):
    release = VpbRelease()
    builder_path = "embench.loading_scripts.vpb:Vpb"
    fps = 2.0
    max_new_tokens = 1024
    official_rules = {"progress": VpbCurve()}
    metrics = POOLED_METRICS
    headline = "mae"
    published_columns, published = published_table(_PUBLISHED, as_printed=["mae", "prc"])
    published_note = "figures taken second-hand; Chrono-GVL is another prompting method"
    id_fields = ("global_episode_id",)
    reply_fields = ("response",)

    def clip(self, row: Mapping[str, Any], settings: Settings) -> Clip:
        labelled = row["dense_frames"]
        if settings.frames:
            indices = labelled[np.linspace(0, len(labelled) - 1, settings.frames).astype(int)].tolist()
        else:
            indices = frames_at_rate(labelled, row["fps"], settings.fps or 2)
        # The labels may list only every n-th frame, and encoders add a frame or two at the end.
        slack = int(np.diff(labelled).max(initial=1)) + 1
        return Clip(
            row["video"],
            fps=settings.fps,
            indices=tuple(indices),
            frame_rate=row["fps"],
            length=(row["frame_count"], row["frame_count"] + slack),
            frames_as=settings.frames_as or "images",
        )

    def scopes(self, row: Mapping[str, Any]) -> list[str]:
        return scopes_of(row["task"])

    def totals(self, scores: Sequence[Score], protocol: str) -> Totaller:
        return progress_totals(scores, protocol)

    def departures(self, settings: Settings, scoring: Scoring, scores: Sequence[Score]) -> list[str]:
        found = []
        left_out = sum(score.status != "failed" and score.facts["records"]["official"] is None for score in scores)
        if left_out:
            replies = counted(left_out, "unreadable reply", "unreadable replies")
            found.append(f"{replies} left out of the official scores, which flatters them")
        interpolated = sum(bool(score.facts.get("interpolated")) for score in scores)
        if interpolated and scoring.interpolate:
            predictions = counted(interpolated, "prediction", "predictions")
            found.append(f"{predictions} interpolated at evaluation points that their input lacks")
        found += declared_departures(scoring)
        if settings.frames_as in ("images", "grid"):
            found.append("frames not given as one video")
        return found

    def prediction_files(self, answered: Answered, model: str, settings: Settings) -> dict[str, str]:
        records = []
        for item, reply in only_run(answered):
            record = {"global_episode_id": item.id, "frames": input_frames(item, reply.shown), "response": reply.text}
            if settings.method == "frames":
                record |= {"response": as_key_points(item, reply), "response_by_frames": reply.text}
            records.append(record)
        return {f"{model}_predictions.jsonl": json_lines(records)}
