"""CV-Bench: counting, relations, depth and distance."""

from datasets import Value

from embench.benchmarks.cvbench import CvBenchRelease
from embench.loading_scripts.builder import IMAGE, TEXT, TEXTS, ReleaseBuilder


class CvBench(ReleaseBuilder):
    release = CvBenchRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        "fixed_options": Value("bool"),
        "image": IMAGE,
        "idx": TEXT,
        "source": TEXT,
    }
