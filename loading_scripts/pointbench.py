"""Point-Bench: pointing in five categories."""

from datasets import List, Value

from embench.benchmarks.pointbench import PointBenchRelease
from embench.loading_scripts.builder import IMAGE, TEXT, ReleaseBuilder


class PointBench(ReleaseBuilder):
    release = PointBenchRelease()
    columns = {
        "reference": TEXT,
        "image": IMAGE,
        "mask": IMAGE,
        "count": Value("int64"),
        "given_points": List(List(Value("float64"))),
    }
