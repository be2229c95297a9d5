"""The whole vocabulary: a Benchmark turns rows into Requests and Replies into Scores; a Model answers Requests."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal

import xxhash

from embench.errors import ItemError

# One item of a dataset. Always: id, task, kind, question, cluster. By kind: options, letters, reference, mask.
# `image`, `video` and `mask` are Media or None. docs/datasets.md lists the columns.
Row = dict[str, Any]
MEDIA_COLUMNS = ("image", "video", "mask")
PROTOCOLS = ("official", "careful")

Finish = Literal["stop", "length", "refusal", "other"]
Status = Literal["ok", "unparsed", "truncated", "failed"]

# A prompt may hold these. Only the back end knows what it finally shows, so it fills them in.
SHOWN_SIZE = "\ue000size\ue000"
SHOWN_TIMES = "\ue000times\ue000"


@dataclass(eq=False, slots=True)
class Media:
    """A picture or clip that is read only when needed. `file` is the release's file that holds it."""

    name: str
    opener: Callable[[], IO[bytes]]
    file: str | None = None
    _digest: str | None = None

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Media":
        return cls(os.fspath(path), lambda: open(path, "rb"))

    def open(self) -> IO[bytes]:
        try:
            return self.opener()
        except OSError as error:
            raise ItemError(f"{self.name}: {error.strerror or error}") from None

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def digest(self) -> str:
        if self._digest is None:
            state = xxhash.xxh3_128()
            with self.open() as file:
                while block := file.read(1 << 20):
                    state.update(block)
            self._digest = state.hexdigest()
        return self._digest


@dataclass(frozen=True, slots=True)
class Picture:
    media: Media


@dataclass(frozen=True, slots=True)
class Clip:
    """A clip and how to sample it: `count` frames, `fps` a second, or these `indices`.

    `frame_rate` and `length` (least, most) are what the labels say of the clip; its times then follow the labels.
    """

    media: Media
    count: int | None = None
    fps: float | None = None
    indices: tuple[int, ...] | None = None
    frame_rate: float | None = None
    length: tuple[int, int] | None = None
    frames_as: str = "images"


@dataclass(frozen=True, slots=True)
class Request:
    """Media, then text: in that order, so that questions on the same media share a prefix. Never holds the answer."""

    id: str
    media: tuple[Picture | Clip, ...]
    text: str
    max_new_tokens: int
    max_pixels: int | None = None


@dataclass(slots=True)
class Reply:
    """What a model said. `shown` has an entry for each of the request's media: its `size`, a clip's `times`..."""

    id: str
    text: str
    finish: Finish = "stop"
    usage: dict[str, int] = field(default_factory=dict)
    shown: list[dict[str, Any]] = field(default_factory=list)
    prompt: str = ""


@dataclass(slots=True)
class Failure:
    """No reply. It is never scored, and the item is asked again by the next run."""

    id: str
    error: str


@dataclass(slots=True)
class Score:
    """One item's result: the answer read, and each metric's value under each protocol.

    `scopes` are the parts of the summary that it counts in, and `cluster` is what it is resampled with.
    `facts` holds whatever else the benchmark needs to compute its totals.
    """

    id: str
    task: str
    status: Status
    answer: Any = None
    official: dict[str, float | None] = field(default_factory=dict)
    careful: dict[str, float | None] = field(default_factory=dict)
    disagree: bool = False
    error: str | None = None
    cluster: str = ""
    scopes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


class Model:
    """A back end. Making one is cheap: weights and clients are loaded by the first `generate`."""

    # The ways in which it can be shown a clip, the default first.
    frames_as: tuple[str, ...] = ("images", "grid")
    # A name by which `--coordinates native` can know the model's family.
    family: str = ""

    def identity(self) -> dict[str, Any]:
        """All that can change a reply, beyond the request. A run folder refuses a change in any of it."""
        return {}

    def check(self) -> None:
        """Raises InputError if a key or a library is missing, without loading or sending anything."""

    def token_budget(self, protocol: int) -> int:
        """The default limit on new tokens, given the benchmark's."""
        return protocol

    def generate(self, requests: Sequence[Request]) -> Iterator[Reply | Failure]:
        """Yields one result a request, as each is ready. Requests on the same media stand next to each other."""
        raise NotImplementedError
