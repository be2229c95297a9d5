"""VSI-Bench: questions on videos of rooms."""

from datasets import Value

from embench.benchmarks.vsibench import VsiBenchRelease
from embench.loading_scripts.builder import TEXT, TEXTS, VIDEO, ReleaseBuilder


class VsiBench(ReleaseBuilder):
    release = VsiBenchRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        "video": VIDEO,
        "dataset": TEXT,
        "scene_name": TEXT,
        "pruned": Value("bool"),
    }
