"""The vocabulary. A benchmark turns an Item into a Request, a Model answers with a Reply, and that becomes a Score."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any, Literal

import xxhash

from embench.errors import InputError, ItemError
from embench.hashing import describe_part as describe_part
from embench.hashing import digest_of as digest_of
from embench.hashing import plain_numbers

# One row of a dataset, by column. docs/datasets.md lists the columns. The media columns hold Media or None.
Row = dict[str, Any]
MEDIA_COLUMNS = ("image", "video", "mask")
PROTOCOLS = ("official", "careful")
# The name of an item's one step, unless its strategy takes several.
ANSWER = "answer"

Finish = Literal["stop", "length", "refusal", "other"]
Status = Literal["ok", "unparsed", "truncated", "failed"]
# Each metric's value for one item, or None where the item does not count towards it.
Values = dict[str, float | None]
# What a model was shown: an entry for each picture or clip, with its `size`, and a clip's `indices` and `times`.
Shown = list[dict[str, Any]]

# What a draft prompt says, in a dry run for example, until the media have been read and the real values are known.
SHOWN_SIZE = "[width]x[height]"
SHOWN_TIMES = "[the frames' times]"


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

    def remember_digest(self, data: bytes) -> None:
        """Saves `digest` from reading the file, whose contents are `data`."""
        self._digest = xxhash.xxh3_128_hexdigest(data)

    def digest(self) -> str:
        if self._digest is None:
            state = xxhash.xxh3_128()
            with self.open() as file:
                while block := file.read(1 << 20):
                    state.update(block)
            self._digest = state.hexdigest()
        return self._digest


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Picture:
    media: Media


@dataclass(frozen=True, slots=True)
class Clip:
    """A clip and how to sample it: `count` frames, `fps` a second, or these `indices`.

    `frame_rate` and `length` (least, most) are what the labels say of the clip; its times then follow the labels.
    `start` and `end`, in seconds, cut a stretch out of the file. Indices and times then count from `start`.
    `sizing` is "makers" if the frames are to have the size that the model's makers give them in their own code. None
    leaves the size to the checkpoint's processor or to the server.
    `order` is "reversed" or "shuffled" if the sampled frames are not to be shown in their own order.
    `numbered` is True if each frame is to be shown as a picture after a label of its own, such as "Frame 3:".
    """

    media: Media
    count: int | None = None
    fps: float | None = None
    indices: tuple[int, ...] | None = None
    frame_rate: float | None = None
    length: tuple[int, int] | None = None
    frames_as: str = "images"
    start: float | None = None
    end: float | None = None
    sizing: str | None = None
    order: str | None = None
    numbered: bool = False


Part = Text | Picture | Clip


def media_names(media: Iterable[Picture | Clip]) -> list[str]:
    """What text calls each of the media: "[clip 1]", "[picture 1]", "[picture 2]" and so on."""
    names = []
    counts = {"picture": 0, "clip": 0}
    for part in media:
        noun = "picture" if isinstance(part, Picture) else "clip"
        counts[noun] += 1
        names.append(f"[{noun} {counts[noun]}]")
    return names


def name_parts(parts: Sequence[Part]) -> str:
    """The parts as text alone, with a name where each picture or clip stands."""
    names = iter(media_names(part for part in parts if not isinstance(part, Text)))
    return "".join(part.text if isinstance(part, Text) else next(names) for part in parts)


def listed_pictures(row: Mapping[str, Any]) -> list[Media]:
    """The pictures of a row that has several. A column `images` holds them only if `image_places` stands beside it."""
    return list(row["images"]) if "image_places" in row else []


def has_pictures_in_question(row: Mapping[str, Any]) -> bool:
    return any(row.get("image_places") or ())


def interleaved(text: str, media: Sequence[Picture | Clip], places: Sequence[int]) -> tuple[Part, ...]:
    """The text with the media in it. `places` gives the characters before each, in order; empty means none."""
    parts: list[Part] = []
    start = 0
    for medium, place in zip(media, places or [0] * len(media), strict=True):
        if place > start:
            parts.append(Text(text[start:place]))
        parts.append(medium)
        start = place
    if start < len(text):
        parts.append(Text(text[start:]))
    return tuple(parts)


@dataclass(frozen=True, eq=False)
class Item(Mapping[str, Any]):
    """One question of a benchmark. It can also be read as a row, as in `item["episode"]`.

    Args:
        id: Unique within the benchmark.
        task: The group that it is reported in.
        kind: The name of its kind of answer.
        parts: The question: text, pictures and clips, in the order in which a model is to see them.
        reference: The right answer, in the form that its kind expects. JSON must be able to hold it.
        cluster: Items of one cluster, such as the questions on one clip, are resampled together. Default: the id.
        options: For multiple choice, each option's text by its letter.
        mask: For points and boxes, a picture of the right region.
        columns: Anything else that the benchmark needs.
    """

    id: str
    task: str
    kind: str
    parts: Sequence[Part]
    reference: Any = None
    cluster: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    mask: Media | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for part in self.parts:
            if not isinstance(part, Text | Picture | Clip):
                raise InputError(f"{self.id}: each of its parts must be a Text, a Picture or a Clip, not {part!r}")
            if not isinstance(part, Text) and not isinstance(part.media, Media):
                raise InputError(f"{self.id}: its pictures and clips take `folder.media(name)`, not {part.media!r}")

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Item":
        """The item that a dataset's row describes: its clip, then its pictures, then its question."""
        if isinstance(row, Item):
            return row
        parts: list[Part] = []
        if row.get("video"):
            parts.append(Clip(row["video"]))
        if row.get("image"):
            parts.append(Picture(row["image"]))
        pictures = [Picture(media) for media in listed_pictures(row)]
        if has_pictures_in_question(row):
            parts += interleaved(row["question"], pictures, row["image_places"])
        else:
            parts += [*pictures, Text(row["question"])]
        options = dict(zip(row.get("letters") or (), row.get("options") or (), strict=True))
        return cls(
            id=row["id"],
            task=row["task"],
            kind=row["kind"],
            parts=tuple(parts),
            reference=row.get("reference"),
            cluster=row["cluster"],
            options=options,
            mask=row.get("mask"),
            columns=row,
        )

    @property
    def is_row(self) -> bool:
        """Whether it was made from a dataset's row, whose media stand in the columns `video` and `image`."""
        return "question" in self.columns and "kind" in self.columns

    @property
    def question_parts(self) -> Sequence[Part]:
        """The parts that make up the question itself. A row's media stand apart, unless it places them in its text."""
        if self.is_row and not has_pictures_in_question(self.columns):
            return self.parts[-1:]
        return self.parts

    @property
    def question(self) -> str:
        return name_parts(self.question_parts)

    @property
    def media(self) -> tuple[Picture | Clip, ...]:
        return tuple(part for part in self.parts if not isinstance(part, Text))

    @property
    def picture(self) -> Media | None:
        """The last picture, which is the one that a point or box refers to."""
        pictures = [part.media for part in self.parts if isinstance(part, Picture)]
        return pictures[-1] if pictures else None

    def with_options(self, options: Mapping[str, str], reference: str) -> "Item":
        """The same question with other options, and the letter that is then the right one."""
        columns = self.columns
        if self.is_row:
            columns = {**columns, "options": list(options.values()), "letters": list(options), "reference": reference}
        return replace(self, options=options, reference=reference, columns=columns)

    @functools.cached_property
    def _as_row(self) -> Mapping[str, Any]:
        if self.is_row:
            return self.columns
        return {
            **self.columns,
            "id": self.id,
            "task": self.task,
            "kind": self.kind,
            "question": self.question,
            "cluster": self.cluster or self.id,
            "reference": self.reference,
            "options": list(self.options.values()),
            "letters": list(self.options),
            "mask": self.mask,
        }

    def __getitem__(self, column: str) -> Any:
        return self._as_row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._as_row)

    def __len__(self) -> int:
        return len(self._as_row)

    def __or__(self, changes: Mapping[str, Any]) -> Row:
        return {**self, **changes}


@dataclass(frozen=True, slots=True)
class Request:
    """All that a model is given for one reply. It never holds the answer.

    `parts` gives the text and the media in order, and `from_parts` makes a request from such a list.

    Args:
        id: The `Reply` or `Failure` must carry it. It is the item's id, unless the item needs several requests.
        media: The pictures and clips, in order.
        text: All the text.
        max_new_tokens: The longest reply.
        max_pixels: The most pixels in each picture, if there is a limit.
        system: The system message, if there is one.
        places: For each of the media, the number of characters of text before it. Empty means that the media come
            first, which lets the questions on the same media share a prefix.
        reword: Set while the text is a draft that must still state the picture's size or the frames' times.
        temperature: The temperature to sample at, where 0 is greedy. None leaves it to the back end.
        seed: The seed of this one reply's sampling, if the reply is to be reproducible.
    """

    id: str
    media: tuple[Picture | Clip, ...]
    text: str
    max_new_tokens: int
    max_pixels: int | None = None
    system: str | None = None
    places: tuple[int, ...] = ()
    reword: Callable[[Shown], "Request"] | None = field(default=None, compare=False, repr=False)
    temperature: float | None = None
    seed: int | None = None

    @classmethod
    def from_parts(
        cls,
        id: str,
        parts: Iterable[Part],
        max_new_tokens: int,
        max_pixels: int | None = None,
        system: str | None = None,
    ) -> "Request":
        text = ""
        media, places = [], []
        for part in parts:
            if isinstance(part, Text):
                text += part.text
            else:
                media.append(part)
                places.append(len(text))
        return cls(id, tuple(media), text, max_new_tokens, max_pixels, system, tuple(places) if any(places) else ())

    @property
    def parts(self) -> tuple[Part, ...]:
        return interleaved(self.text, self.media, self.places)

    def finished(self, shown: Shown) -> "Request":
        """The request with its final text, given what the back end will show."""
        if not self.reword:
            return self
        return replace(self.reword(shown), id=self.id, temperature=self.temperature, seed=self.seed)

    def transcript(self) -> str:
        """The whole request as one text: the system message first, and a name where a picture stands in the text."""
        text = name_parts(self.parts) if self.places else self.text
        return f"{self.system}\n\n{text}" if self.system else text

    def digest(self, file_digest: Callable[[Media], str] = Media.digest) -> str:
        """Equal for two requests exactly when they ask the same, whatever their ids and their files' names."""
        described = {
            "parts": [describe_part(part) for part in self.parts],
            "files": [file_digest(part.media) for part in self.media],
            "system": self.system,
            "max_new_tokens": self.max_new_tokens,
            "max_pixels": self.max_pixels,
            "temperature": plain_numbers(self.temperature),
            "seed": self.seed,
        }
        # What is not set is left out, so that a field added later does not change the digests already stored.
        return digest_of({name: value for name, value in described.items() if value is not None})


@dataclass(slots=True)
class Reply:
    """What a model said.

    Args:
        id: The request's id.
        text: The reply. It is what is graded.
        finish: Why it ended. "length" marks a reply that was cut off.
        usage: Token counts, such as `input_tokens` and `output_tokens`.
        shown: An entry for each of the request's media: its `size` as the model saw it, a clip's `times`, and so on.
        prompt: The text that the model was given.
        reasoning: The model's thinking. It is stored and shown, and never graded.
        model_version: What the server calls the model that answered.
        warnings: What the back end has noticed that bears on the run's scores. The summary repeats each once.
    """

    id: str
    text: str
    finish: Finish = "stop"
    usage: dict[str, int] = field(default_factory=dict)
    shown: Shown = field(default_factory=list)
    prompt: str = ""
    reasoning: str = ""
    model_version: str = ""
    warnings: list[str] = field(default_factory=list)


def shown_picture(shown: Shown) -> dict[str, Any]:
    """The entry that coordinates refer to: the last picture, or else the last clip. Empty if nothing was shown."""
    entries = [entry for entry in shown if "times" not in entry] or shown
    return entries[-1] if entries else {}


def shown_clip(shown: Shown) -> dict[str, Any]:
    """The first clip's entry. Empty if no clip was shown."""
    return next((entry for entry in shown if "times" in entry or "indices" in entry), {})


@dataclass(slots=True)
class Failure:
    """No reply. It is never scored, and the item is asked again by the next run."""

    id: str
    error: str


@dataclass(frozen=True, slots=True)
class Metric:
    """All that tables, intervals and the report know about a number.

    Args:
        name: Its key in scores and summaries.
        meaning: One line for a reader.
        higher_is_better: False for an error.
        bounds: The range that its bar is drawn on. With (0, 1) it is taken for a fraction.
        digits: The decimal places to print.
        tolerance: The protocols disagree on an item only if their values differ by more than this.
        pass_mark: The report calls an item right if its value is this good or better.
        is_detail: Short tables show it only for the total, and not for each task.
    """

    name: str
    meaning: str = ""
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    digits: int = 3
    tolerance: float = 0
    pass_mark: float | None = None
    is_detail: bool = False

    @property
    def is_fraction(self) -> bool:
        return tuple(self.bounds) == (0, 1)


@dataclass(slots=True)
class Score:
    """One item's result: the answer read, and each metric's value under each protocol.

    `scopes` are the parts of the summary that it counts in, and `cluster` is what it is resampled with.
    `facts` holds whatever else the totals and the report need.
    """

    id: str
    task: str
    status: Status
    answer: Any = None
    official: Values = field(default_factory=dict)
    careful: Values = field(default_factory=dict)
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
    # Whether it reads `Request.parts` and `Request.system`. If not, `Request.text` is the request's whole transcript.
    takes_parts: bool = False
    # Whether it honours `options.thinking`. If not, `--thinking` is refused.
    takes_thinking: bool = False
    # Whether it honours `Request.temperature` and `Request.seed`. If not, a run that sets them gets a warning.
    takes_sampling: bool = False
    # Whether it honours `Clip.sizing`, which is then "makers" unless the user says otherwise.
    has_makers_sizing: bool = False
    # Whether `generate` can take a lazy iterable in place of a list. It must then pull requests only as it has room
    # for them, from one thread at a time, because to pull a request is to take it away from the other ranks.
    streams: bool = False

    def identity(self) -> dict[str, Any]:
        """All that can change a reply, beyond the request. A run folder refuses a change in any of it."""
        return {}

    def earlier_arguments(self) -> dict[str, Any]:
        """For each `--model-arg` whose default has changed: the value that a run which did not record it had."""
        return {}

    def check(self) -> None:
        """Raises InputError if a key or a library is missing, without loading or sending anything."""

    def token_budget(self, protocol: int) -> int:
        """The default limit on new tokens, given the benchmark's."""
        return protocol

    def generate(self, requests: Sequence[Request]) -> Iterator[Reply | Failure]:
        """Yields one result a request, as each is ready. Requests on the same media stand next to each other."""
        raise NotImplementedError
