"""RefSpatial-Bench: pointing to objects and free places."""

from datasets import Value

from embench.benchmarks.refspatial import RefSpatialRelease
from embench.loading_scripts.builder import IMAGE, TEXT, ReleaseBuilder


class RefSpatial(ReleaseBuilder):
    release = RefSpatialRelease()
    tasks_are_splits = True
    columns = {"reference": TEXT, "image": IMAGE, "mask": IMAGE, "object": TEXT, "suffix": TEXT, "step": Value("int64")}
