"""What the modules for points and boxes share: masks as references, and coordinates from replies or as numbers."""

import base64
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import datasets
import numpy as np
from PIL import Image, ImageOps

from embench.errors import InputError
from embench.metrics.base import CheckedMetric, Options
from embench.metrics.foreground import foreground_of
from embench.metrics.inputs import as_python, described, is_missing, is_no_answer, numbers, raw_reply
from embench.parsing.conventions import check_convention
from embench.parsing.geometry import official_coordinates, read_coordinates
from embench.parsing.reply_text import is_cut_off

_USE_THE_MASK_COLUMN = "Pass the dataset's `mask` column as the references, not its `reference` column"


@dataclass(frozen=True)
class CoordinateOptions(Options):
    """The keywords of `compute`.

    Args:
        protocol: "official" for BEAR's rule, which reads only fractions in parentheses, or "careful".
        coordinates: The replies' scale under the careful protocol: "unit", "percent", "permille" or "pixel".
        axis_order: "xy", or "yx" if the replies give y first, under the careful protocol.
    """

    coordinates: str = "unit"
    axis_order: str = "xy"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_convention(self.coordinates, self.axis_order)


def _decode(cell: Mapping[str, Any]) -> Image.Image:
    """The upright picture in a dataset's undecoded cell, which has `bytes` or a `path`."""
    content = cell.get("bytes")
    path = cell.get("path")
    if not content and not path:
        raise InputError(f"an undecoded mask needs 'bytes' or a 'path', and this is {described(cell)}")
    try:
        image: Image.Image = datasets.Image().decode_example({"bytes": content or None, "path": path})
    except FileNotFoundError:
        raise InputError(f"there is no mask file {str(path)[:200]!r}. {_USE_THE_MASK_COLUMN}") from None
    except Image.UnidentifiedImageError:
        raise InputError("the mask is not a picture in a known format") from None
    except (OSError, SyntaxError, TypeError, Image.DecompressionBombError) as error:
        raise InputError(f"the mask cannot be read ({error})") from None
    return image


def _picture_of_array(mask: Any) -> Image.Image:
    is_tensor = hasattr(mask, "detach")
    pixels = np.asarray(mask.detach().cpu() if is_tensor else mask)
    is_numeric = pixels.dtype.kind in "biuf"
    if is_numeric and pixels.ndim == 2:
        # Bytes are grey levels, as in a file. Any other type says only where the foreground is.
        return Image.fromarray(pixels if pixels.dtype == np.uint8 else (pixels > 0).astype(np.uint8) * 255)
    if is_numeric and pixels.ndim == 3 and pixels.shape[2] in (2, 3, 4):
        return Image.fromarray(pixels.astype(np.uint8))
    if is_numeric and pixels.ndim >= 3:
        raise InputError(f"a mask's shape must be (height, width) or (height, width, channels), not {pixels.shape}")
    raise InputError(f"a mask must be a picture, not {described(mask)}. {_USE_THE_MASK_COLUMN}")


def _picture(mask: Any) -> Image.Image:
    if isinstance(mask, Image.Image):
        try:
            return ImageOps.exif_transpose(mask)
        except OSError as error:
            raise InputError(f"the mask cannot be read ({error})") from None
    if isinstance(mask, Mapping):
        return _decode(mask)
    if isinstance(mask, bytes | bytearray):
        return _decode({"bytes": bytes(mask)})
    if isinstance(mask, str | os.PathLike):
        return _decode({"path": os.fspath(mask)})
    return _picture_of_array(mask)


def mask_picture(mask: Any) -> Image.Image:
    """The upright picture of a mask in any form that a dataset's image column takes."""
    if hasattr(mask, "as_py"):
        mask = mask.as_py()
    if is_no_answer(mask):
        raise InputError(f"it is empty, and a mask is needed. {_USE_THE_MASK_COLUMN}")
    picture = _picture(mask)
    if 0 in picture.size:
        raise InputError("the mask has no pixels")
    return picture


def _pack(foreground: np.ndarray) -> dict[str, Any]:
    """A foreground as compressed bits, which JSON can hold."""
    compressed = zlib.compress(np.packbits(foreground).tobytes(), level=1)
    return {"shape": foreground.shape, "bits": base64.b64encode(compressed).decode()}


def _unpack(packed: dict[str, Any]) -> np.ndarray:
    height, width = packed["shape"]
    content = zlib.decompress(base64.b64decode(packed["bits"]))
    bits = np.unpackbits(np.frombuffer(content, np.uint8), count=height * width)
    return bits.reshape(height, width).astype(bool)


def checked_size(size: Any) -> list[float] | None:
    """A picture's (width, height), or None if it is not given."""
    if is_missing(size):
        return None
    sides = numbers(size, "'size'")
    if len(sides) != 2 or min(sides) <= 0:
        raise InputError(f"'size' must be the (width, height) of a picture in pixels, not {described(size)}")
    return sides


class MaskMetric(CheckedMetric):
    """A module that compares points or boxes with masks. It is abstract, because it has no `score`."""

    options_class = CoordinateOptions
    source = "BEAR, arXiv:2510.08759"
    # The names of a prediction's coordinates, in order.
    coordinate_names: ClassVar[tuple[str, ...]]

    def check_prediction(self, prediction: Any) -> dict[str, Any]:
        if is_no_answer(prediction) or isinstance(prediction, str):
            return raw_reply(prediction)
        if isinstance(prediction, Mapping):
            size = checked_size(as_python(prediction.get("size")))
            return raw_reply(prediction, ["size"]) | {"size": size}

        expected = f"a reply, [{', '.join(self.coordinate_names)}] or []"
        if not isinstance(prediction, Sequence) or len(prediction) != len(self.coordinate_names):
            raise InputError(f"it must be {expected}, not {described(prediction)}")
        return {"fractions": numbers(prediction, "the coordinates", finite=False)}

    def check_reference(self, reference: Any) -> dict[str, Any]:
        return _pack(foreground_of(mask_picture(reference)))

    def coordinates_and_masks(
        self, predictions: list[Any], references: list[Any], options: CoordinateOptions
    ) -> Iterator[tuple[Sequence[float], np.ndarray]]:
        """For each row, the predicted coordinates as fractions (empty for no answer) and the mask's foreground."""
        for prediction, reference in zip(predictions, references, strict=True):
            foreground = _unpack(reference)
            height, width = foreground.shape
            yield self._fractions(prediction, (width, height), options), foreground

    def _fractions(
        self, prediction: dict[str, Any], mask_size: tuple[int, int], options: CoordinateOptions
    ) -> Sequence[float]:
        if "fractions" in prediction:
            return list(prediction["fractions"])
        reply = prediction["reply"]
        count = len(self.coordinate_names)
        if options.protocol == "official":
            return official_coordinates(reply, count)
        size = prediction.get("size") or mask_size
        cut = is_cut_off(reply, prediction["truncated"])
        return read_coordinates(reply, count, size, options.coordinates, options.axis_order, cut) or ()
