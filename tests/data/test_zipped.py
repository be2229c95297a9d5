"""Files that are read from a zip archive in place, or from where it was unpacked."""

import unicodedata
import zipfile

import pytest

from embench.data.folder import Folder
from embench.data.zipped import Zipped
from embench.errors import ItemError

DECOMPOSED = unicodedata.normalize("NFD", "café.png")
FILES = {
    "top/a/one.png": b"first",
    "top/b/one.png": b"second",
    "top/two.png": b"third",
    "__MACOSX/top/two.png": b"resource fork",
    f"top/{DECOMPOSED}": b"fourth",
}


@pytest.fixture(params=["zipped", "zipped without the flag", "unpacked"])
def files(request, tmp_path):
    path = tmp_path / "pictures.zip"
    stand_in = "x" * len(DECOMPOSED.encode()) if "flag" in request.param else DECOMPOSED
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in FILES.items():
            archive.writestr(name.replace(DECOMPOSED, stand_in), content)
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), DECOMPOSED.encode()))
    if request.param == "unpacked":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(tmp_path)
        path.unlink()
    return Zipped(Folder(tmp_path), "pictures.zip", (".png",))


def test_a_file_is_found_by_its_base_name_and_told_from_a_namesake_by_its_folder(files):
    assert files.media("b/one.png").read() == b"second"
    assert files.media("elsewhere/two.png").read() == b"third"
    assert files.media("café.png").read() == b"fourth"
    with pytest.raises(ItemError, match=r"several files have this name: top/a/one\.png, top/b/one\.png"):
        files.media("one.png").read()
    with pytest.raises(ItemError, match=r"three\.png: no such file.* holds .*top"):
        files.media("three.png").read()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"PK\x03\x04 and no more", "corrupt or incomplete"), (b"version https://git-lfs.github.com", "Git LFS pointer")],
)
def test_an_archive_that_cannot_be_read_fails_its_items_and_says_why(tmp_path, content, cause):
    (tmp_path / "pictures.zip").write_bytes(content)
    with pytest.raises(ItemError, match=cause):
        Zipped(Folder(tmp_path), "pictures.zip", (".png",)).media("one.png").read()
