"""Where a request's media stand within its text."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

from embench.media.sampling import frame_label
from embench.types import Clip, Request

T = TypeVar("T")


def _places(request: Request, count: int) -> tuple[int, ...]:
    # There is one place too many when a grid has taken in the observation. The grid stands in the clip's place.
    return request.places[:count] or (0,) * count


def _numbered(frames: list[T]) -> list[str | list[T]]:
    pieces: list[str | list[T]] = []
    for place, frame in enumerate(frames):
        pieces += [frame_label(place), [frame]]
    return pieces


def arrange(request: Request, media: Sequence[list[T]]) -> list[str | list[T]]:
    """The pieces of a request's text, with the media in their places between them.

    Args:
        request: A finished request.
        media: For each of the request's views, its pictures or its one video, in whatever form the back end needs.
    """
    arranged: list[str | list[T]] = []
    start = 0
    numbered = {at for at, part in enumerate(request.media) if isinstance(part, Clip) and part.numbered}
    for at, (medium, place) in enumerate(zip(media, _places(request, len(media)), strict=True)):
        if place > start:
            arranged.append(request.text[start:place])
        arranged += _numbered(medium) if at in numbered else [medium]
        start = place
    if start == 0 or start < len(request.text):
        arranged.append(request.text[start:])
    return arranged


def prefix_key(request: Request, count: int) -> Hashable:
    """Equal for two requests on the same media exactly when they agree up to their last picture or clip.

    Args:
        request: A finished request.
        count: The number of the request's views.
    """
    places = _places(request, count)
    return request.system or None, places, request.text[: max(places, default=0)]
