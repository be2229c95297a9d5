"""RoboSpatial-Home: pointing, and yes-or-no questions, in rooms."""

from embench.benchmarks.robospatial import RoboSpatialRelease
from embench.loading_scripts.builder import IMAGE, TEXT, ReleaseBuilder


class RoboSpatial(ReleaseBuilder):
    release = RoboSpatialRelease()
    tasks_are_splits = True
    columns = {"reference": TEXT, "image": IMAGE, "mask": IMAGE, "answer": TEXT}
