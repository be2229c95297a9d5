"""Finds a release's pictures and clips in a zip archive, which is read in place, or wherever it has been unpacked."""

import functools
import io
import posixpath
import threading
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from embench.data.folder import Folder, loose_name
from embench.errors import ItemError, listing
from embench.types import Media

_UTF8_FLAG = 0x800
# A member is unpacked into memory, because a compressed one cannot be read out of order.
_MOST_MEMBER_BYTES = 2_000_000_000
_UNPACKED_DEPTH = 5
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and `zipfile` then takes them for code page 437."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _by_base_name(names: Iterable[str]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for name in names:
        if "__MACOSX" not in name.split("/"):
            index.setdefault(loose_name(posixpath.basename(name)), []).append(name)
    return index


def _matches(index: dict[str, list[str]], path: str) -> list[str]:
    """The files with the path's base name. If some of them end with the whole path, only those."""
    named = index.get(loose_name(posixpath.basename(path)), [])
    in_its_folder = [name for name in named if loose_name(f"/{name}").endswith(loose_name(f"/{path}"))]
    return in_its_folder or named


class Zipped:
    """The files of one archive. It is not opened before one of them is, because it may not be downloaded yet.

    Args:
        folder: The release.
        name: The archive's path in the release.
        suffixes: What the names of its files end in, to look for them if the archive has been unpacked.
    """

    def __init__(self, folder: Folder, name: str, suffixes: tuple[str, ...]) -> None:
        self.folder = folder
        self.name = name
        self.suffixes = suffixes
        self._media: dict[str, Media] = {}
        self._indexing = threading.Lock()

    def media(self, path: str) -> Media:
        """The file with the base name of `path`, in any folder. The path's own folders choose among several."""
        if path not in self._media:
            self._media[path] = Media(path, functools.partial(self._open, path), file=self.name)
        return self._media[path]

    @functools.cached_property
    def _archive(self) -> zipfile.ZipFile | None:
        path = self.folder.path(self.name)
        if not path.exists():
            return None
        self.folder.open(self.name).close()  # This names the cause if it is a Git LFS pointer, for example.
        return zipfile.ZipFile(path)

    @functools.cached_property
    def _members(self) -> dict[str, zipfile.ZipInfo]:
        members = self._archive.infolist() if self._archive else []
        return {_member_name(member): member for member in members if not member.is_dir()}

    @functools.cached_property
    def _archived(self) -> dict[str, list[str]]:
        return _by_base_name(self._members)

    @functools.cached_property
    def _unpacked(self) -> dict[str, list[str]]:
        return _by_base_name(Folder(self.folder.root).files(*self.suffixes, depth=_UNPACKED_DEPTH))

    def _open(self, path: str) -> IO[bytes]:
        try:
            with self._indexing:
                archived = _matches(self._archived, path)
                found = archived or _matches(self._unpacked, path)
            if len(found) > 1:
                raise ItemError(f"{path}: several files have this name: {listing(found)}")
            if not found:
                raise ItemError(f"{path}: no such file in {self.folder.root}; {self._contents()}")
            return self._unpack(found[0]) if archived else self.folder.open(found[0])
        except ItemError:
            raise
        except _ZIP_ERRORS as error:
            raise ItemError(f"{path}: {self.name} is corrupt or incomplete ({error})") from None

    def _unpack(self, name: str) -> IO[bytes]:
        assert self._archive is not None
        member = self._members[name]
        if member.file_size > _MOST_MEMBER_BYTES:
            raise ItemError(f"{name} in {self.name} is over the limit of {_MOST_MEMBER_BYTES:,} bytes")
        return io.BytesIO(self._archive.read(member))

    def _contents(self) -> str:
        if self._archive:
            return f"{self.name} holds {listing(self._members, 3)}"
        return f"there is no {self.name}, and the folder holds {self.folder.contents()}"
