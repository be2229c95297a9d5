"""BLINK: fourteen tasks of perception."""

from datasets import Value

from embench.benchmarks.blink import BlinkRelease
from embench.loading_scripts.builder import SEVERAL_IMAGES, TEXT, TEXTS, ReleaseBuilder


class Blink(ReleaseBuilder):
    release = BlinkRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        "fixed_options": Value("bool"),
        **SEVERAL_IMAGES,
        "idx": TEXT,
    }
