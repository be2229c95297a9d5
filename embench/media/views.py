"""A request's media, decoded once for all the questions on them, in the form that the model is to see."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard, TypeVar

from PIL import Image

from embench.errors import MAX_PICTURE_PIXELS, ItemError
from embench.media.pictures import (
    Size,
    grid,
    grid_size,
    load_picture,
    picture_size,
    size_if_sendable,
    size_within,
    within,
)
from embench.media.previews import file_preview
from embench.media.previews import preview as preview
from embench.media.video import Encode, Frames, FrameSize, load_clip
from embench.support.threads import cores, map_ahead
from embench.types import (
    SHOWN_SIZE,
    SHOWN_TIMES,
    Clip,
    Failure,
    Media,
    Picture,
    Request,
    Shown,
    shown_clip,
    shown_picture,
)

T = TypeVar("T")


@dataclass
class View:
    """A picture or clip, decoded.

    Args:
        form: "picture", or for a clip "images", "video" or "grid".
        images: The picture, the frames, or the one picture of a grid. It is empty if they were left encoded.
        preview: A small JPEG for the report, in base64.
        frames: For a clip, the frames that were sampled.
        file: The picture's file, if it can be sent as it is.
        encoded_size: If `images` is empty, the size of the picture in `file` or of the frames in `frames.encoded`.
    """

    form: str
    images: list[Image.Image]
    preview: str
    frames: Frames | None = None
    file: Media | None = None
    encoded_size: Size | None = None

    @property
    def size(self) -> Size:
        return self.encoded_size or self.images[0].size

    @property
    def picture_count(self) -> int:
        return len(self.frames.indices) if self.frames and self.form != "grid" else 1

    def copy(self) -> "View":
        """The same view with pictures of its own."""
        return replace(self, images=[image.copy() for image in self.images])

    def shown(self) -> dict[str, Any]:
        """The entry for `Reply.shown`."""
        return _entry(self.form, self.size, self.frames) | {"preview": self.preview}


def _entry(form: str, size: tuple[int, int], frames: Frames | None = None) -> dict[str, Any]:
    entry: dict[str, Any] = {"as": form, "size": list(size)}
    if frames:
        entry["indices"] = frames.indices
        entry["times"] = [round(time, 4) for time in frames.true_times or frames.times]
        if frames.order:
            entry["order"] = frames.order
    return entry


def is_video(part: Picture | Clip) -> TypeGuard[Clip]:
    """Whether it is a clip that is to be shown as a video."""
    return isinstance(part, Clip) and part.frames_as == "video"


def _frame_limit(clip: Clip, max_pixels: int | None) -> int | None:
    """The most pixels in each frame. A grid's frames must also fit into one picture, with room for empty cells."""
    if clip.frames_as == "grid" and clip.count:
        return min(max_pixels or MAX_PICTURE_PIXELS, MAX_PICTURE_PIXELS // (2 * clip.count))
    return max_pixels


def _grid_with_observation(request: Request) -> tuple[Clip, Picture] | None:
    """The clip and the picture, if they are all the media and the clip is to be a grid that takes the picture in."""
    match request.media:
        case [Clip(frames_as="grid") as clip, Picture() as picture]:
            return clip, picture
    return None


def _load_grid(clip: Clip, max_pixels: int | None, observation: Image.Image | None = None) -> View:
    frames = load_clip(clip, _frame_limit(clip, max_pixels))
    sheet = within(grid(frames.images, observation), max_pixels)
    return View("grid", [sheet], preview([sheet]), frames)


def _load_picture(media: Media, max_pixels: int | None, prefers_file: bool) -> View:
    if prefers_file and (size := size_if_sendable(media, max_pixels)):
        return View("picture", [], file_preview(media), file=media, encoded_size=size)
    image, is_as_stored = load_picture(media, max_pixels)
    return View("picture", [image], preview([image]), file=media if is_as_stored else None)


def load_view(
    part: Picture | Clip, max_pixels: int | None, makers_size: FrameSize | None = None, encode: Encode | None = None
) -> View:
    """Decodes one picture or clip.

    Args:
        part: The picture, or the clip with how to sample and show it.
        max_pixels: The most pixels in each picture, or None for no limit.
        makers_size: As for `load_views`.
        encode: As for `load_views`.
    """
    if isinstance(part, Picture):
        return _load_picture(part.media, max_pixels, prefers_file=encode is not None)
    if part.frames_as == "grid":
        return _load_grid(part, max_pixels)
    has_makers_size = part.frames_as == "video" and part.sizing == "makers"
    frames = load_clip(part, max_pixels, frame_size=makers_size if has_makers_size else None, encode=encode)
    images = [] if encode else frames.images
    return View(part.frames_as, images, preview(frames.images), frames, encoded_size=frames.encoded_size)


def load_views(request: Request, makers_size: FrameSize | None = None, encode: Encode | None = None) -> list[View]:
    """A view for each of a request's media, in order. A grid and its observation make one view together.

    Args:
        request: The request, which may be a draft.
        makers_size: Gives the size of a video's frames, from their size and their number. It is used for the videos
            whose `sizing` is "makers". Each frame is resized as it is decoded, so they are never all held at full size.
        encode: For a back end that sends files. It makes a file of each frame as that is decoded. A picture whose own
            file can be sent is then only checked and previewed.
    """
    for part in request.media:
        part.media.digest()  # The run records it, and it costs least now, when the file is about to be read anyway.
    if pair := _grid_with_observation(request):
        clip, picture = pair
        observation, _ = load_picture(picture.media, request.max_pixels)
        return [_load_grid(clip, request.max_pixels, observation)]
    return [load_view(part, request.max_pixels, makers_size, encode) for part in request.media]


def preview_views(request: Request) -> list[View]:
    """The views for a caller that needs no pixels. The media are read and checked as `load_views` does.

    Args:
        request: The request, which may be a draft.
    """
    return load_views(request, encode=lambda _: b"")


def measure_view(part: Picture | Clip, max_pixels: int | None, has_observation: bool = False) -> dict[str, Any]:
    """One entry of `measure_views`. `has_observation` says whether a grid is to have a cell for an observation."""
    if isinstance(part, Picture):
        return _entry("picture", size_within(picture_size(part.media), max_pixels))
    # Only a decoded frame tells whether the clip is rotated.
    frames = load_clip(part, _frame_limit(part, max_pixels), only_first=True)
    size = frames.images[0].size
    if part.frames_as == "grid":
        cells = len(frames.indices) + 1 if has_observation else len(frames.indices)
        size = size_within(grid_size(size, cells), max_pixels)
    return _entry(part.frames_as, size, frames)


def measure_views(request: Request) -> Shown:
    """The sizes and times that `load_views` would give, from headers, timelines and one frame of each clip.

    Args:
        request: The request, which may be a draft.
    """
    if pair := _grid_with_observation(request):
        clip, picture = pair
        picture_size(picture.media)  # An unreadable observation fails the item, as it does in `load_views`.
        return [measure_view(clip, request.max_pixels, has_observation=True)]
    return [measure_view(part, request.max_pixels) for part in request.media]


def fill(text: str, shown: Sequence[dict[str, Any]]) -> str:
    """A draft's text, with the picture's size and the frames' times written in.

    It is here for the plug-in back ends that call it. They are given finished text, which it leaves unchanged.

    Args:
        text: The text, which may hold `SHOWN_SIZE` and `SHOWN_TIMES`.
        shown: What the model was shown, as in `Reply.shown`.
    """
    if not shown:
        return text
    if size := shown_picture(list(shown)).get("size"):
        text = text.replace(SHOWN_SIZE, f"{size[0]}x{size[1]}")
    clip = shown_clip(list(shown))
    times = sorted(clip["times"]) if "order" in clip else clip.get("times", [])
    return text.replace(SHOWN_TIMES, ", ".join(f"{round(time, 2):g}" for time in times))


def by_media(requests: Iterable[Request]) -> Iterator[list[Request]]:
    """Groups neighbouring requests that show the same media at the same size. A request with no media stands alone.

    Args:
        requests: The requests, with those on the same media next to each other.
    """
    for _, group in itertools.groupby(requests, lambda request: (request.media or request.id, request.max_pixels)):
        yield list(group)


def prepared(
    groups: Iterable[list[Request]], prepare: Callable[[list[Request]], T], ahead: int = 2
) -> Iterator[tuple[list[Request], T] | Failure]:
    """Each group with what `prepare` makes of it, in order. A group whose media cannot be read gives failures instead.

    Args:
        groups: Requests on the same media.
        prepare: Called for each group, in a background thread.
        ahead: How many groups may be prepared before they are needed.
    """

    def attempt(group: list[Request]) -> list[tuple[list[Request], T] | Failure]:
        try:
            return [(group, prepare(group))]
        except ItemError as error:
            return [Failure(request.id, str(error)) for request in group]

    workers = min(ahead, math.ceil(cores() / 2) + 1, 8)
    return itertools.chain.from_iterable(map_ahead(attempt, groups, workers, ahead))
