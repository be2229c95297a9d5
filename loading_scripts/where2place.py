"""Where2Place: pointing to free areas."""

from embench.benchmarks.where2place import Where2PlaceRelease
from embench.loading_scripts.builder import IMAGE, TEXT, ReleaseBuilder


class Where2Place(ReleaseBuilder):
    release = Where2PlaceRelease()
    columns = {"reference": TEXT, "image": IMAGE, "mask": IMAGE, "question_id": TEXT}
