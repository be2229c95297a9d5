"""Masks for a run, which needs each one for a digest and again for its score, and decodes it once."""

import base64
import threading
import zlib
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from embench.media.pictures import Stored, encode, how_stored, upright_mask
from embench.metrics.foreground import foreground_of
from embench.types import Media

# A usual mask takes a few kilobytes. Beyond this many bytes in all, the masks are forgotten and decoded again.
_MOST_REMEMBERED_BYTES = 64_000_000
# What an entry takes besides its bits.
_ENTRY_BYTES = 1000
_OVERLAY_SIDE = 320


class _Packed(NamedTuple):
    """A foreground, as the compressed bits of a rectangle that holds all of it."""

    shape: tuple[int, int]
    rectangle: tuple[int, int, int, int]
    bits: bytes

    @classmethod
    def of(cls, mask: Image.Image) -> "_Packed":
        # Most of a mask is black, and is not worth converting.
        is_black_where_zero = mask.mode in ("1", "L", "RGB") and not mask.has_transparency_data
        rectangle = (mask.getbbox() if is_black_where_zero else None) or (0, 0, mask.width, mask.height)
        bits = np.packbits(foreground_of(mask.crop(rectangle)))
        return cls((mask.height, mask.width), rectangle, zlib.compress(bits.data, level=1))

    def unpack(self) -> np.ndarray:
        left, top, right, bottom = self.rectangle
        foreground = np.zeros(self.shape, bool)
        part = foreground[top:bottom, left:right]
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self.bits), np.uint8), count=part.size)
        part[:] = bits.view(bool).reshape(part.shape)
        return foreground


class _Remembered:
    """Decoded masks, by all that decides their foreground: the file's content, and how the picture is stored."""

    def __init__(self) -> None:
        self.masks: dict[tuple[bytes, Stored | None], _Packed] = {}
        self.size = 0
        self.lock = threading.Lock()

    def get(self, mask: Media, picture: Stored | None) -> _Packed:
        key = xxhash.xxh3_128_digest(mask.read()), picture
        with self.lock:
            if key not in self.masks:
                if self.size > _MOST_REMEMBERED_BYTES:
                    self.masks.clear()
                    self.size = 0
                upright, _ = upright_mask(mask, picture)
                self.masks[key] = _Packed.of(upright)
                self.size += _ENTRY_BYTES + len(self.masks[key].bits)
            return self.masks[key]


_remembered = _Remembered()


def load_foreground(mask: Media, picture: Media | None) -> np.ndarray:
    """The foreground that `load_mask` gives. A mask that was decoded before is not decoded again.

    Args:
        mask: The mask's file.
        picture: The file of the picture that it belongs to, whose orientation it may share.
    """
    return _remembered.get(mask, how_stored(picture)).unpack()


def _any_in_bands(foreground: np.ndarray, count: int) -> np.ndarray:
    """Merges the rows into `count` bands. A band has a pixel if any of its rows has, so no thin mask is lost."""
    edges = np.arange(count + 1) * len(foreground) // count
    bands = np.zeros((count, foreground.shape[1]), bool)
    # All the bands take in their first rows at once, then their second rows, and so on.
    for step in range(np.diff(edges).max()):
        bands |= foreground[np.minimum(edges[:-1] + step, edges[1:] - 1)]
    return bands


def overlay(foreground: np.ndarray) -> str:
    """A small PNG for the report, in base64, that outlines a mask and dims what is outside it.

    Args:
        foreground: The mask as rows of booleans.
    """
    scale = min(1, _OVERLAY_SIDE / max(foreground.shape))
    height, width = (max(1, round(side * scale)) for side in foreground.shape)
    inside = _any_in_bands(_any_in_bands(foreground, height).T, width).T
    padded = np.pad(inside, 1)
    beside_mask = padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
    # The palette's three colours are for outside the mask, its outline, and inside it.
    image = Image.fromarray(np.where(inside, 2, beside_mask).astype(np.uint8))
    image.putpalette([0, 0, 0, 0, 255, 130, 255, 255, 255])
    return base64.b64encode(encode(image, "PNG", transparency=bytes([90, 255, 0]))).decode()
