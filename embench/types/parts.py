"""What questions and requests are made of: text, pictures and clips."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO

import xxhash

from embench.errors import ItemError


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
