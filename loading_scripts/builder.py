"""The base class of the builders. `Builder(config_name=TASK, data_dir=RELEASE)` is an ordinary `datasets` builder."""

import sys
from collections.abc import Iterator
from typing import IO, Any, ClassVar

import datasets
from datasets import Value
from datasets.exceptions import DatasetGenerationError
from datasets.utils.py_utils import convert_file_size_to_int

from embench.data.odd_rows import warn_of
from embench.data.release import Release
from embench.data.shards import Example, embedded, media_cells, write_shards
from embench.data.source import Source, open_source
from embench.errors import InputError, ItemError

TEXT = Value("string")
TEXTS = datasets.List(TEXT)
INTEGERS = datasets.List(Value("int64"))
NUMBERS = datasets.List(Value("float64"))
IMAGE = datasets.Image()
# The columns of a row that has several pictures.
SEVERAL_IMAGES = {"images": datasets.List(IMAGE), "images_name": TEXTS, "image_places": INTEGERS}
# Decoding by `datasets` would need torchcodec; embench decodes with PyAV.
VIDEO = datasets.Video(decode=False)


class ReleaseBuilder(datasets.GeneratorBasedBuilder):
    """Turns a release's rows into a dataset. A subclass sets `release` and `columns`."""

    VERSION = datasets.Version("1.0.0")
    release: ClassVar[Release]
    # The columns beyond those that every benchmark has.
    columns: ClassVar[dict[str, Any]]
    # Whether the tasks are the publisher's splits. Otherwise every item is in `test`.
    tasks_are_splits: ClassVar[bool] = False

    def __init__(self, *args: Any, source: Source | None = None, allow_missing: bool = False, **kwargs: Any) -> None:
        """Takes the arguments of any `datasets` builder, and two more.

        Args:
            source: A source that is already open and downloaded, to read instead of `data_dir`.
            allow_missing: Whether a file that cannot be read leaves its cell empty, instead of stopping the builder.
        """
        if source is not None:
            _skip_streaming_patches(type(self))
        super().__init__(*args, **kwargs)
        self._source = source
        self._allow_missing = allow_missing
        # After a run: the errors of the files that could not be read, and whether any picture or clip could be.
        self.missing_media: list[ItemError] = []
        self.has_media = False

    @classmethod
    def row_features(cls) -> datasets.Features:
        features = dict.fromkeys(("id", "task", "kind", "question", "cluster"), TEXT)
        features.update(cls.columns)
        for column, feature in cls.columns.items():
            if feature in (IMAGE, VIDEO):
                features[f"{column}_name"] = TEXT
        return datasets.Features(features)

    @classmethod
    def split_of(cls, task: str) -> str:
        return task if cls.tasks_are_splits else "test"

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            description=self.release.title,
            citation=self.release.citation,
            homepage=f"https://huggingface.co/datasets/{self.release.repo}",
            license=self.release.licence,
            features=self.row_features(),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        named_tasks = [] if self.config.name == "default" else [self.config.name]
        source = self._source
        if source is None:
            source = open_source(self.release, self.config.data_dir or None, named_tasks)
            source.fetch_all()
        tasks_by_split: dict[str, list[str]] = {}
        for task in named_tasks or source.tasks:
            tasks_by_split.setdefault(self.split_of(task), []).append(task)
        # The tasks go in a tuple, because `datasets` treats a list as shards to divide among processes.
        return [
            datasets.SplitGenerator(split, {"source": source, "tasks": tuple(tasks)})
            for split, tasks in tasks_by_split.items()
        ]

    def _generate_examples(self, source: Source, tasks: tuple[str, ...]) -> Iterator[tuple[str, Example]]:
        for task in tasks:
            for example, errors in embedded(source.rows(task), self.release):
                if errors and not self._allow_missing:
                    raise errors[0]
                self.missing_media += errors
                if example.get("image") or example.get("video") or any(example.get("images") or ()):
                    self.has_media = True
                if self._file_format != "parquet":
                    _remove_paths(example)
                yield example["id"], example
            warn_of(task, source.odd_rows[task])

    def _prepare_split(
        self,
        split_generator: datasets.SplitGenerator,
        file_format: str = "arrow",
        num_proc: int | None = None,
        max_shard_size: int | str | None = None,
    ) -> None:
        """Writes one split. `datasets` writes Arrow files, and our writer, which stores a clip once, writes Parquet."""
        if file_format != "parquet":
            super()._prepare_split(split_generator, file_format, num_proc=num_proc, max_shard_size=max_shard_size)
            return

        prefix = f"{self._output_dir}/{self.dataset_name}-{split_generator.name}"

        def open_shard(number: int) -> IO[bytes]:
            file: IO[bytes] = self._fs.open(f"{prefix}-{number:05}.parquet", "wb")
            return file

        examples = (example for _, example in self._generate_examples(**split_generator.gen_kwargs))
        shard_bytes = convert_file_size_to_int(max_shard_size or datasets.config.MAX_SHARD_SIZE)
        try:
            shards = write_shards(examples, self.info.features.arrow_schema, open_shard, shard_bytes)
        except InputError as error:  # Callers of any builder expect this type of error.
            raise DatasetGenerationError(str(error)) from error

        # The files are named and described as `datasets` does it.
        split_info = split_generator.split_info
        split_info.num_examples = sum(shard.rows for shard in shards)
        split_info.num_bytes = sum(shard.arrow_bytes for shard in shards)
        if len(shards) == 1:
            self._rename(f"{prefix}-00000.parquet", f"{prefix}.parquet")
        elif shards:
            split_info.shard_lengths = [shard.rows for shard in shards]
            for number in range(len(shards)):
                self._rename(f"{prefix}-{number:05}.parquet", f"{prefix}-{number:05}-of-{len(shards):05}.parquet")


def _skip_streaming_patches(builder_class: type) -> None:
    """Keeps `datasets` from replacing `open`, `Path` and other names in the modules that define a builder.

    The replacements serve remote files, and differ from the originals. A plug-in's `Release` may share the module.
    """
    for each in builder_class.__mro__:
        if issubclass(each, ReleaseBuilder):
            vars(sys.modules[each.__module__]).setdefault("_patched_for_streaming", True)


def _remove_paths(example: Example) -> None:
    """If a cell's path happens to name a file on disk, the writer of `datasets` keeps the path and drops the bytes."""
    for cell in media_cells(example):
        del cell["path"]
