"""SAT: each question of its real test, in both orders of its options."""

from datasets import Value

from embench.benchmarks.sat import SatRelease
from embench.loading_scripts.builder import SEVERAL_IMAGES, TEXT, TEXTS, ReleaseBuilder


class Sat(ReleaseBuilder):
    release = SatRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        **SEVERAL_IMAGES,
        "episode": TEXT,
        "option_pair": TEXT,
        "row": Value("int64"),
        "order": Value("int64"),
    }
