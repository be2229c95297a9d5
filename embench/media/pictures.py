"""Pictures and masks: upright, 8-bit, and lined up with each other."""

import io
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from embench.errors import MAX_PICTURE_PIXELS, ItemError
from embench.media.damage import ZEROED, damage_at_end, is_zeroed_picture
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
# A JPEG is decoded at no less than this multiple of the size that it is shrunk to. With less, fine detail would alias.
_DRAFT_MARGIN = 1.5
_PNG_SIGNATURE_BYTES = 8
_PNG_CHECKSUM_BYTES = 4
_PNG_TAG_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")  # We have our own limit.


@contextmanager
def open_picture(media: Media) -> Iterator[Image.Image]:
    """A picture that is not yet decoded. Pillow's errors, also those of decoding it, are raised as ItemError."""
    too_large = ItemError(f"{media.name}: the picture is over the limit of {MAX_PICTURE_PIXELS:,} pixels")
    try:
        with media.open() as file:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise too_large
            if is_zeroed_picture(file, image.format):
                raise ItemError(f"{media.name}: the picture is corrupt ({ZEROED})")
            yield image
    except ItemError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise ItemError(f"{media.name}: not a picture in a known format") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, RuntimeError, struct.error) as error:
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


def as_rgb(image: Image.Image) -> Image.Image:
    """The picture in 8-bit RGB, with any transparency laid on white. It is the picture itself if that is so already."""
    if _is_deep(image):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        scaled = values.clip(0) * (255 / _white_level(image.mode, values))
        image = Image.fromarray(np.rint(scaled).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _has_tags_after_pixels(png: IO[bytes]) -> bool:
    """Whether a chunk that may hold an orientation follows a PNG's pixels."""
    png.seek(_PNG_SIGNATURE_BYTES)
    is_past_pixels = False
    while len(header := png.read(8)) == 8:
        length, kind = struct.unpack(">I4s", header)
        if is_past_pixels and kind in _PNG_TAG_CHUNKS:
            return True
        is_past_pixels |= kind == b"IDAT"
        png.seek(length + _PNG_CHECKSUM_BYTES, io.SEEK_CUR)
    return False


def _orientation(image: Image.Image) -> int | None:
    """The EXIF orientation of a picture that has been opened, without decoding it if that can be helped."""
    # Pillow decodes a whole PNG to look for tags at its end, where few files have any.
    if image.format == "PNG" and image.fp and not _has_tags_after_pixels(image.fp):  # type: ignore[attr-defined]
        return Image.Image.getexif(image).get(_ORIENTATION)
    return image.getexif().get(_ORIENTATION)


def _turn_needed(image: Image.Image) -> int | None:
    """The orientation that is left to undo. Pillow itself turns a TIFF, and states its upright size."""
    return None if image.format == "TIFF" else _orientation(image)


def _upright_size(size: Size, orientation: int | None) -> Size:
    width, height = size
    return (height, width) if _sideways(orientation) else size


def _is_plain(image: Image.Image, orientation: int | None) -> bool:
    is_rgb = image.mode == "RGB" and not image.has_transparency_data
    return image.format in ("JPEG", "PNG") and is_rgb and orientation not in _TURNS


def _decode(image: Image.Image, orientation: int | None, size: Size) -> Image.Image:
    """An opened picture, upright and in RGB, at a size."""
    stored_size = _upright_size(size, orientation)
    width, height = (math.ceil(side * _DRAFT_MARGIN) for side in stored_size)
    # A JPEG can be decoded at a half, a quarter or an eighth of its size. The box is the part that the picture fills.
    _, box = image.draft(None, (width, height)) or (None, None)
    image.load()
    picture = as_rgb(image)
    if picture is image:
        picture = image._new(image.im)  # The same pixels as a plain picture, which has no file and no further frames.
    if picture.size != stored_size:
        picture = picture.resize(stored_size, Image.Resampling.BICUBIC, box)
    picture.info.clear()  # Otherwise a processor would find the orientation, and turn the picture again.
    return _turned(picture, orientation)


def load_picture(media: Media, max_pixels: int | None = None) -> tuple[Image.Image, bool]:
    """The upright RGB picture, and whether its file can be sent for it: an RGB JPEG or PNG that needs no change.

    Args:
        media: The picture's file.
        max_pixels: The most pixels that it may have, or None for no limit.
    """
    with open_picture(media) as image:
        orientation = _turn_needed(image)
        full_size = _upright_size(image.size, orientation)
        size = size_within(full_size, max_pixels)
        is_as_stored = _is_plain(image, orientation) and size == full_size
        return _decode(image, orientation, size), is_as_stored


def size_if_sendable(media: Media, max_pixels: int | None) -> Size | None:
    """The picture's size if `load_picture` would say that its file can be sent. It reads only the header.

    Args:
        media: The picture's file.
        max_pixels: The most pixels that it may have, or None for no limit.
    """
    with open_picture(media) as image:
        is_small_enough = size_within(image.size, max_pixels) == image.size
        return image.size if is_small_enough and _is_plain(image, _orientation(image)) else None


def load_roughly(media: Media, side: int) -> Image.Image:
    """The upright RGB picture at whichever size is quickest to decode. All of the file is read, so damage is found.

    Args:
        media: The picture's file.
        side: The least length of its longer side, unless the picture itself is smaller.
    """
    with open_picture(media) as image:
        scale = side / max(image.size)
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        return _turned(as_rgb(image), _turn_needed(image))


def _is_unfinished_gif(media: Media) -> bool:
    with media.open() as file:
        return damage_at_end(file, "gif") is not None


def is_animated(media: Media) -> bool:
    """Whether a file is a GIF, WebP, PNG or AVIF of several frames. False if it cannot be read.

    Args:
        media: The file.
    """
    try:
        with open_picture(media) as image:
            # A GIF that breaks off before its second frame is whole must not pass for its first frame alone.
            if image.format == "GIF" and image.info.get("duration") and _is_unfinished_gif(media):
                return True
            # A TIFF's pages and a camera JPEG's further pictures are no animation.
            return image.format in ("GIF", "WEBP", "PNG", "AVIF") and bool(getattr(image, "is_animated", False))
    except ItemError:
        return False


def picture_size(media: Media) -> tuple[int, int]:
    """The upright (width, height), from the header alone.

    Args:
        media: The picture's file.
    """
    with open_picture(media) as image:
        return _upright_size(image.size, _turn_needed(image))


def _sideways(orientation: int | None) -> bool:
    return orientation in (5, 6, 7, 8)


class Stored(NamedTuple):
    """How a picture lies in its file."""

    size: Size
    orientation: int | None


def how_stored(picture: Media | None) -> Stored | None:
    """None for no picture or an unreadable one. Scoring needs only the mask, so that is no fault here."""
    if picture is None:
        return None
    try:
        with open_picture(picture) as image:
            return Stored(image.size, _orientation(image))
    except ItemError:
        return None


def _mask_orientation(mask: Image.Image, picture: Stored | None) -> int | None:
    """A mask's own orientation, or its picture's if the mask was drawn on the picture's stored pixels."""
    own = _orientation(mask)
    if own in _TURNS or picture is None:
        return own
    width, height = picture.size
    if _sideways(picture.orientation) and width != height:
        has_stored_shape = (mask.width > mask.height) == (width > height)
        return picture.orientation if has_stored_shape else own
    return own or picture.orientation


def upright_mask(media: Media, picture: Stored | None) -> tuple[Image.Image, bool]:
    """A mask's pixels as they line up with its upright picture, and whether they had to be turned."""
    with open_picture(media) as image:
        image.load()
        orientation = _mask_orientation(image, picture)
        return _turned(image, orientation), orientation in _TURNS


def load_mask(media: Media, picture: Media | None = None) -> tuple[np.ndarray, bool]:
    """The foreground as upright rows of booleans, and whether `convert("L") > 0` on the file gives the same.

    Args:
        media: The mask's file.
        picture: The file of the picture that it belongs to, whose orientation it may share.
    """
    upright, was_turned = upright_mask(media, how_stored(picture))
    foreground = foreground_of(upright)
    not_black = np.asarray(upright.convert("L")) > 0
    return foreground, not was_turned and np.array_equal(foreground, not_black)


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
