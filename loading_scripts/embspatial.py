"""EmbSpatial-Bench: relations between objects in a room."""

from embench.benchmarks.embspatial import EmbSpatialRelease
from embench.loading_scripts.builder import IMAGE, TEXT, TEXTS, ReleaseBuilder


class EmbSpatial(ReleaseBuilder):
    release = EmbSpatialRelease()
    columns = {
        "options": TEXTS,
        "letters": TEXTS,
        "reference": TEXT,
        "image": IMAGE,
        "question_id": TEXT,
        "data_source": TEXT,
    }
