"""Tells from a media file's structure whether its tail is cut off or zeroed, as an unfinished download's is.

FFmpeg reads most such files as a shorter clip, without a word. A stated duration or frame count is no evidence, since
sound files often state wrong ones. The evidence is a part that runs past the end of the file, or zeros where a part
must begin.
"""

import os
import struct
from collections.abc import Iterator
from typing import IO

CUT_SHORT = "the file is cut short"
ZEROED = "the end of the file is only zeros"

_BLOCK_BYTES = 1 << 16
# The formats that have no check of their own never end in this many zeros.
_MOST_PADDING = 4096
# An ASF packet is padded with zeros, and has at most this size.
_ASF_MOST_PADDING = 1 << 16
# The types of the tags that hold sound, pictures and metadata.
_FLV_TAGS = (8, 9, 18)

_MP4_HEADER_BYTES = 8
# The boxes that lead to the tables of frames.
_MP4_PARENTS = (b"moov", b"trak", b"mdia", b"minf", b"stbl")
_MP4_NEEDED = (b"mdat", b"moof", b"sidx", *_MP4_PARENTS)

_MATROSKA_SEGMENT = 0x18538067
_MATROSKA_CLUSTER = 0x1F43B675

_AVI_HEADER_BYTES = 8
_AVI_UNKNOWN_SIZES = (0, 0xFFFFFFFF)

_TS_SYNC = 0x47
# The length of a packet in each kind of transport stream, and how far from the packet's end its sync byte lies.
_TS_LAYOUTS = ((188, 188), (192, 188), (204, 204))
_TS_PACKETS_CHECKED = 3

_GIF_PICTURE, _GIF_EXTENSION, _GIF_TRAILER = b",", b"!", b";"

_WEBP_HEADER_BYTES = 8
_JPEG_SCAN, _JPEG_END = b"\xff\xda", b"\xff\xd9"
# A picture's structure is looked at only if its file ends in these.
_ZEROED_PICTURE_END = bytes(8)


class _Damaged(Exception):
    pass


class _File:
    """A clip's bytes. `content_end` is where the zeros at its end begin."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = self.content_end = file.seek(0, os.SEEK_END)
        while self.content_end:
            start = max(0, self.content_end - _BLOCK_BYTES)
            content = self.read(start, self.content_end - start).rstrip(b"\0")
            self.content_end = start + len(content)
            if content:
                break

    def read(self, position: int, count: int) -> bytes:
        self.file.seek(position)
        return self.file.read(count)

    def expect_header(self, position: int, length: int) -> bytes:
        """The bytes with which a part must begin."""
        if position + length > self.size:
            raise _Damaged(CUT_SHORT)
        if position >= self.content_end:
            raise _Damaged(ZEROED)
        return self.read(position, length)

    def expect_end(self, position: int) -> None:
        if position > self.size:
            raise _Damaged(CUT_SHORT)


def _mp4_boxes(file: _File, position: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's type, and the start and end of its content."""
    while position + _MP4_HEADER_BYTES <= end:
        size, kind = struct.unpack(">I4s", file.read(position, _MP4_HEADER_BYTES))
        start = position + _MP4_HEADER_BYTES
        if size == 1:  # The size follows, in 8 bytes.
            size = int.from_bytes(file.read(start, 8))
            start += 8
        if size < _MP4_HEADER_BYTES:  # The box runs to the end, or this is no box.
            size = end - position
        position += size
        yield kind, start, position


def _check_mp4_tables(file: _File, start: int, end: int) -> None:
    for kind, child_start, child_end in _mp4_boxes(file, start, end):
        file.expect_header(child_start - _MP4_HEADER_BYTES, _MP4_HEADER_BYTES)
        if kind in _MP4_PARENTS:
            _check_mp4_tables(file, child_start, min(child_end, end))


def _indexed_bytes(sidx: bytes) -> int:
    """How many bytes after a `sidx` box belong to the fragments that it lists."""
    number_bytes = 8 if sidx[:1] == b"\1" else 4
    table_start = 16 + 2 * number_bytes
    gap = int.from_bytes(sidx[12 + number_bytes : table_start - 4])
    return gap + sum(int.from_bytes(sidx[at : at + 4]) & 0x7FFFFFFF for at in range(table_start, len(sidx), 12))


def _check_mp4(file: _File) -> None:
    kinds = []
    end = 0
    for kind, start, end in _mp4_boxes(file, 0, file.size):
        kinds.append(kind)
        if kind in _MP4_NEEDED:  # Other trailing bytes are no fault: cameras add their own.
            file.expect_end(end)
        if kind == b"moov" and end > file.content_end:
            _check_mp4_tables(file, start, end)
        if kind == b"sidx":
            file.expect_end(end + _indexed_bytes(file.read(start, end - start)))
    # A fragment is a `moof` and then an `mdat`. Only an `mfra` says that no more are to come.
    if b"moof" in kinds and b"mfra" not in kinds:
        if kinds[-1] == bytes(4):
            raise _Damaged(ZEROED)
        if kinds[-1] == b"moof" or end < file.size:
            raise _Damaged(CUT_SHORT)


def _matroska_number(file: _File, position: int) -> tuple[int, int]:
    """An element's id or size, with the bit that marks its length, and that length in bytes."""
    length = 9 - file.expect_header(position, 1)[0].bit_length()
    return int.from_bytes(file.expect_header(position, length)), length


def _check_matroska(file: _File) -> None:
    position = 0
    end = file.size
    is_in_segment = False
    while position < end:
        if position < file.content_end and file.read(position, 1) == b"\0":
            return  # Something other than the tail is amiss, which is for the decoder to judge.
        id, id_length = _matroska_number(file, position)
        size, size_length = _matroska_number(file, position + id_length)
        position += id_length + size_length
        marker = 2 ** (7 * size_length)
        size -= marker
        if size == marker - 1:  # A recorder that cannot go back leaves the size unknown. The children follow.
            continue
        file.expect_end(position + size)
        if id == _MATROSKA_SEGMENT and not is_in_segment:
            is_in_segment = True
            end = position + size
            if end <= file.content_end:
                return
        elif id != _MATROSKA_CLUSTER or position + size <= file.content_end:
            position += size


def _check_avi(file: _File) -> None:
    position = 0
    # Only the lists of frames are held to their size, since writers often get that of the whole file wrong.
    frames_end = 0
    while position < file.size:
        is_among_frames = position < frames_end
        if not is_among_frames and position + _AVI_HEADER_BYTES > file.content_end:
            return
        kind, size = struct.unpack("<4sI", file.expect_header(position, _AVI_HEADER_BYTES))
        position += _AVI_HEADER_BYTES
        end = position + size + size % 2
        if kind == b"RIFF":
            position += 4
        elif kind == b"LIST" and file.read(position, 4) == b"movi":
            is_size_known = size not in _AVI_UNKNOWN_SIZES
            frames_end = position + size if is_size_known else file.size
            file.expect_end(frames_end)
            is_whole = is_size_known and frames_end <= file.content_end
            position = end if is_whole else position + 4
        else:
            if is_among_frames:
                file.expect_end(position + size)
            position = end


def _check_transport_stream(file: _File) -> None:
    for length, from_end in _TS_LAYOUTS:
        positions = [file.size - from_end - at * length for at in range(_TS_PACKETS_CHECKED)]
        if all(file.read(position, 1)[0] == _TS_SYNC for position in positions if position >= 0):
            return
    raise _Damaged(ZEROED if file.size - file.content_end >= 188 else CUT_SHORT)


def _gif_palette_bytes(flags: int) -> int:
    return 3 * 2 ** ((flags & 7) + 1) if flags & 0x80 else 0


def _check_gif(file: _File) -> None:
    position = 13 + _gif_palette_bytes(file.expect_header(0, 13)[10])
    while (kind := file.expect_header(position, 1)) != _GIF_TRAILER:
        if kind == _GIF_PICTURE:
            position += 11 + _gif_palette_bytes(file.expect_header(position, 10)[9])
        elif kind == _GIF_EXTENSION:
            position += 2
        else:  # Some writers leave a stray byte between blocks.
            position += 1
            continue
        # The data is a row of pieces, each after its length. An empty piece ends it.
        while length := file.expect_header(position, 1)[0]:
            position += 1 + length
        position += 1


def _check_flv(file: _File) -> None:
    position = int.from_bytes(file.read(5, 4)) + 4
    while position < file.size and (header := file.expect_header(position, 11))[0] in _FLV_TAGS:
        position += len(header) + int.from_bytes(header[1:4])
        file.expect_header(position, 4)  # A tag is followed by its own size.
        position += 4


def _check_ivf(file: _File) -> None:
    position = 32
    while position < file.size:
        header = file.expect_header(position, 12)
        position += len(header) + int.from_bytes(header[:4], "little")
        file.expect_end(position)


def _check_ogg(file: _File) -> None:
    position = 0
    while position < file.size and (header := file.expect_header(position, 27)).startswith(b"OggS"):
        piece_sizes = file.read(position + len(header), header[-1])
        position += len(header) + header[-1] + sum(piece_sizes)
        file.expect_end(position)


def _check_asf(file: _File) -> None:
    # The header and then the data each start with an id of 16 bytes and a size of 8.
    data_start = int.from_bytes(file.read(16, 8), "little")
    file.expect_end(data_start)
    file.expect_end(data_start + int.from_bytes(file.read(data_start + 16, 8), "little"))
    if file.size - file.content_end >= _ASF_MOST_PADDING:
        raise _Damaged(ZEROED)


def _check_webp(file: _File) -> None:
    end = min(file.size, _WEBP_HEADER_BYTES + int.from_bytes(file.read(4, 4), "little"))
    position = 12
    while position + _WEBP_HEADER_BYTES <= end:
        size = int.from_bytes(file.expect_header(position, _WEBP_HEADER_BYTES)[4:], "little")
        position += _WEBP_HEADER_BYTES + size + size % 2


def _check_jpeg(file: _File) -> None:
    # The segments before the pixels are passed over, since one may hold a thumbnail with an end marker of its own.
    position = 2
    while (header := file.read(position, 4)).startswith(b"\xff") and not header.startswith(_JPEG_SCAN):
        position += 2 + int.from_bytes(header[2:])
    if not header.startswith(_JPEG_SCAN):
        return  # Stray bytes between segments are for the decoder to judge.
    for start in range(position, file.content_end, _BLOCK_BYTES):
        if _JPEG_END in file.read(start, _BLOCK_BYTES + 1):
            return
    raise _Damaged(ZEROED)


def _check_padding(file: _File) -> None:
    if file.size - file.content_end >= _MOST_PADDING:
        raise _Damaged(ZEROED)


_CHECKS = {
    "mov": _check_mp4,
    "matroska": _check_matroska,
    "avi": _check_avi,
    "mpegts": _check_transport_stream,
    "gif": _check_gif,
    "flv": _check_flv,
    "ivf": _check_ivf,
    "ogg": _check_ogg,
    "asf": _check_asf,
}
_PICTURE_CHECKS = {"JPEG": _check_jpeg, "WEBP": _check_webp, "GIF": _check_gif}


def damage_at_end(clip: IO[bytes], format: str) -> str | None:
    """What is wrong with the end of a clip's file, or None if its structure shows nothing.

    Args:
        clip: The open file.
        format: FFmpeg's name for its format.
    """
    check = _CHECKS.get(format.partition(",")[0], _check_padding)
    try:
        check(_File(clip))
    except _Damaged as damage:
        return str(damage)
    return None


def is_zeroed_picture(picture: IO[bytes], format: str | None) -> bool:
    """Whether zeros stand where a picture's structure needs more. Pillow would take them for pixels, or for the end.

    Args:
        picture: The open file. Its position is kept.
        format: Pillow's name for its format.
    """
    if format not in _PICTURE_CHECKS:
        return False
    position = picture.tell()
    try:
        size = picture.seek(0, os.SEEK_END)
        picture.seek(max(0, size - len(_ZEROED_PICTURE_END)))
        if picture.read() == _ZEROED_PICTURE_END:
            _PICTURE_CHECKS[format](_File(picture))
    except _Damaged:
        return True
    finally:
        picture.seek(position)
    return False
