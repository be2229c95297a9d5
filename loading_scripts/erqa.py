"""ERQA: questions on robots' scenes, with their pictures inside the text."""

from datasets import Value

from embench.benchmarks.erqa import ErqaRelease
from embench.loading_scripts.builder import SEVERAL_IMAGES, TEXT, TEXTS, ReleaseBuilder


class Erqa(ReleaseBuilder):
    release = ErqaRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        "fixed_options": Value("bool"),
        **SEVERAL_IMAGES,
        "question_id": TEXT,
    }
