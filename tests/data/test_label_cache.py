"""VPB's labels are parsed once for each version of their file, and nothing that befalls the cache changes a row."""

import os

import numpy as np
import pytest
from helpers import edit_json

from embench.benchmarks.vpb import release
from embench.data import label_cache
from embench.data.source import open_source

TASK = "test_expert_seen"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(label_cache, "_LEAST_BYTES", 0)
    monkeypatch.setenv("EMBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home/.labels"


@pytest.fixture
def parsed(monkeypatch):
    """The files that have been parsed."""
    files = []
    parse = release._parsed
    monkeypatch.setattr(release, "_parsed", lambda path, task: files.append(path) or parse(path, task))
    return files


def read(releases):
    source = open_source(release.VpbRelease(), releases, [TASK])
    rows = [row | {"video": row["video"].digest()} for row in source.rows(TASK)]
    return rows, source.odd_rows


def test_the_second_reading_parses_nothing_and_gives_the_same_rows(cache, parsed, own_releases):
    edit_json(own_releases / f"vpb/splits/{TASK}.json", lambda rows: [*rows, None])
    first = read(own_releases)
    np.testing.assert_equal(read(own_releases), first)
    assert len(parsed) == 1 and len(first[1][TASK]) == 1


def test_a_change_that_keeps_the_files_size_and_time_is_seen(cache, own_releases):
    path = own_releases / f"vpb/splits/{TASK}.json"
    read(own_releases)
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Halfway: 50%", b"Halfway: 51%"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Halfway: 51%" in read(own_releases)[0][0]["question"]


def test_another_version_of_embench_parses_again(cache, parsed, releases, monkeypatch):
    read(releases)
    monkeypatch.setattr(label_cache, "code_digest", lambda: "another")
    read(releases)
    assert len(parsed) == 2 and len(list(cache.iterdir())) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: data.replace(b"Halfway", b"Halfwax")]
)
def test_a_damaged_entry_is_made_again(damage, cache, parsed, releases):
    first = read(releases)
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_equal(read(releases), first)
    read(releases)
    assert len(parsed) == 2


def test_a_reading_that_stops_early_stores_nothing(cache, releases):
    next(open_source(release.VpbRelease(), releases, [TASK]).rows(TASK))
    assert not list(cache.iterdir())


def test_the_cache_is_never_in_the_release_and_need_not_be_writable(cache, own_releases, monkeypatch):
    first = read(own_releases)
    files = set(own_releases.rglob("*"))
    for home in (own_releases / "vpb/home", own_releases / "bear/long_horizon/vqa_all_episodes.json"):
        monkeypatch.setenv("EMBENCH_HOME", str(home))
        np.testing.assert_equal(read(own_releases), first)
    assert set(own_releases.rglob("*")) == files
