"""Pictures and masks: upright, 8-bit, and lined up with each other."""

import io
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image

from embench.errors import MAX_PICTURE_PIXELS, ItemError
from embench.metrics.foreground import foreground_of
from embench.types import Media

# A picture's (width, height).
Size = tuple[int, int]
# Formats such as EPS, which Pillow hands to other programs, are left out.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
_ORIENTATION = ExifTags.Base.Orientation
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")  # We have our own limit.


@contextmanager
def _opened(media: Media) -> Iterator[Image.Image]:
    too_large = ItemError(f"{media.name}: the picture is over the limit of {MAX_PICTURE_PIXELS:,} pixels")
    try:
        with media.open() as file:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise too_large
            yield image
    except ItemError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise ItemError(f"{media.name}: not a picture in a known format") from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise ItemError(f"{media.name}: the picture is corrupt ({error})") from None


def _turned(image: Image.Image, orientation: int | None) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _is_deep(image: Image.Image) -> bool:
    """Whether it is a grey picture with more than 8 bits a pixel."""
    return image.mode.startswith(("I", "F"))


def _white_level(mode: str, values: np.ndarray) -> float:
    """The value that stands for white. Only 16-bit files say; for others it is the first usual range that fits."""
    if mode.startswith("I;16"):
        return 65535
    for level in (1, 255, 65535):
        if values.max() <= level:
            return level
    return float(values.max())


def _rgb(image: Image.Image) -> Image.Image:
    if _is_deep(image):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        scaled = values.clip(0) * (255 / _white_level(image.mode, values))
        image = Image.fromarray(np.rint(scaled).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def load_picture(media: Media) -> tuple[Image.Image, bool]:
    """The upright RGB picture, and whether its file can be sent as it is: an RGB JPEG or PNG that needs no turning.

    Args:
        media: The picture's file.
    """
    with _opened(media) as image:
        image.load()
        orientation = image.getexif().get(_ORIENTATION)
        is_plain = image.format in ("JPEG", "PNG") and image.mode == "RGB" and not image.has_transparency_data
        picture = _turned(_rgb(image), orientation)
    picture.info.clear()  # Otherwise a processor would find the orientation, and turn the picture again.
    return picture, is_plain and orientation not in _TURNS


def picture_size(media: Media) -> tuple[int, int]:
    """The upright (width, height), from the header alone.

    Args:
        media: The picture's file.
    """
    with _opened(media) as image:
        width, height = image.size
        orientation = image.getexif().get(_ORIENTATION)
    return (height, width) if _sideways(orientation) else (width, height)


def _sideways(orientation: int | None) -> bool:
    return orientation in (5, 6, 7, 8)


def _mask_orientation(mask: Image.Image, picture: Media | None) -> int | None:
    """A mask's own orientation, or its picture's if the mask was drawn on the picture's stored pixels."""
    own: int | None = mask.getexif().get(_ORIENTATION)
    if own in _TURNS or picture is None:
        return own
    try:
        with _opened(picture) as image:
            of_picture: int | None = image.getexif().get(_ORIENTATION)
            width, height = image.size
    except ItemError:  # Scoring needs only the mask, so an unreadable picture is no fault here.
        return own
    if _sideways(of_picture) and width != height:
        has_stored_shape = (mask.width > mask.height) == (width > height)
        return of_picture if has_stored_shape else own
    return own or of_picture


def load_mask(media: Media, picture: Media | None = None) -> tuple[np.ndarray, bool]:
    """The foreground as upright rows of booleans, and whether `convert("L") > 0` on the file gives the same.

    Args:
        media: The mask's file.
        picture: The file of the picture that it belongs to, whose orientation it may share.
    """
    with _opened(media) as image:
        image.load()
        orientation = _mask_orientation(image, picture)
        upright = _turned(image, orientation)
        not_black = np.asarray(upright.convert("L")) > 0
        foreground = foreground_of(upright)
    return foreground, orientation not in _TURNS and np.array_equal(foreground, not_black)


def mask_bytes(media: Media, picture: Media | None) -> bytes:
    """A mask for a built dataset: the file itself if it is plain, or else the foreground as an upright 8-bit PNG.

    Args:
        media: The mask's file.
        picture: The file of the picture that it belongs to, whose orientation it may share.
    """
    foreground, is_plain = load_mask(media, picture)
    if is_plain:
        return media.read()
    upright = Image.Exif()
    upright[_ORIENTATION] = 1  # This keeps it from being turned with its picture a second time.
    return encode(Image.fromarray(foreground).convert("L"), "PNG", exif=upright)


def encode(image: Image.Image, format: str, **options: object) -> bytes:
    """A picture as the bytes of a file.

    Args:
        image: The picture.
        format: Pillow's name for the format, such as "JPEG".
        options: Pillow's options for that format, such as `quality`.
    """
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def size_within(size: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    """The size that `within` gives a picture.

    Args:
        size: The picture's (width, height).
        max_pixels: The most pixels that it may have, or None for no limit.
    """
    width, height = size
    if max_pixels is None or width * height <= max_pixels:
        return size
    scale = math.sqrt(max_pixels / (width * height))
    return max(1, int(width * scale)), max(1, int(height * scale))


def within(image: Image.Image, max_pixels: int | None) -> Image.Image:
    """The picture itself if it is small enough, or else a smaller copy.

    Args:
        image: The picture.
        max_pixels: The most pixels that it may have, or None for no limit.
    """
    return resized(image, size_within(image.size, max_pixels))


def resized(image: Image.Image, size: Size) -> Image.Image:
    """The picture itself if it has this size, or else a copy that has."""
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)


def grid_size(cell_size: tuple[int, int], count: int) -> tuple[int, int]:
    """The size that `grid` gives.

    Args:
        cell_size: The (width, height) of a frame.
        count: The number of cells that are filled.
    """
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    return columns * cell_size[0], rows * cell_size[1]


def grid(images: Sequence[Image.Image], last: Image.Image | None = None) -> Image.Image:
    """Frames tiled row by row into one picture that is nearly square.

    Args:
        images: The frames, all of one size.
        last: The observation, which is fitted into the cell after the frames.
    """
    width, height = images[0].size
    cells = list(images)
    if last:
        scale = min(width / last.width, height / last.height)
        cells.append(last.resize((max(1, round(last.width * scale)), max(1, round(last.height * scale)))))
    sheet = Image.new("RGB", grid_size((width, height), len(cells)))
    columns = sheet.width // width
    for at, cell in enumerate(cells):
        row, column = divmod(at, columns)
        sheet.paste(cell, (column * width, row * height))
    return sheet
