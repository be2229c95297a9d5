"""Reads the members of a tar file in place, without unpacking it."""

import posixpath
import tarfile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from embench.data.folder import leads_outside
from embench.errors import InputError


class _MemberFile(tarfile.ExFileObject):
    """An open member. It has its own handle on the archive, because threads cannot share one."""

    def __init__(self, path: Path, member: tarfile.TarInfo) -> None:
        self._archive = path.open("rb")
        # The base class uses only a TarFile's `fileobj`, and making a real one would parse a header each time.
        stand_in: Any = SimpleNamespace(fileobj=self._archive)
        super().__init__(stand_in, member)

    def close(self) -> None:
        super().close()
        self._archive.close()


def _link_target(name: str, link: tarfile.TarInfo) -> str:
    """A symbolic link's target is written from the link's folder, and a hard link's from the archive's root."""
    base = posixpath.dirname(name) if link.issym() else ""
    return posixpath.normpath(posixpath.join(base, link.linkname))


class Archive:
    """An uncompressed tar file. Its headers are read once, so that opening a member needs no search."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The files that are complete, and the links to them, by name.
        self.members: dict[str, tarfile.TarInfo] = {}
        # Why the archive could not be read to its end, if so. The members before that point can still be opened.
        self.fault = ""

        archive_size = path.stat().st_size
        links = {}
        try:
            with tarfile.open(path, "r:") as archive:
                for member in archive:
                    name = posixpath.normpath(member.name.replace("\\", "/"))
                    self._check_inside(name, member)
                    if member.issym() or member.islnk():
                        links[name] = _link_target(name, member)
                        self._check_inside(links[name], member)
                    elif member.isfile() and member.offset_data + member.size <= archive_size:
                        self.members[name] = member
        except tarfile.TarError as error:
            self.fault = f"it is corrupt, or compressed: {error}"
        self.members |= {name: self.members[target] for name, target in links.items() if target in self.members}

    def _check_inside(self, name: str, member: tarfile.TarInfo) -> None:
        if leads_outside(name):
            raise InputError(f"{self.path}: the member {member.name!r} leads outside the release's folder")

    def open(self, name: str) -> IO[bytes]:
        return _MemberFile(self.path, self.members[name])
