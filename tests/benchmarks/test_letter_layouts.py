"""The forms that ERQA, CV-Bench, BLINK, EmbSpatial-Bench and SAT come in, and their odd rows."""

import base64
import json
import shutil
import tracemalloc

import pyarrow.parquet as pq
import pytest
from helpers import EMBENCH, edit_json, lines, process, summary, write_lines
from letter_models import get_benchmark, numbered_pictures
from letter_releases import WRITERS, embedded, store_cvbench, store_embspatial, store_erqa, store_sat, write_parquet

from embench.data import table_release
from embench.data.source import open_source
from embench.errors import InputError


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return numbered_pictures(tmp_path_factory.mktemp("pictures"), 60)


def read(name, data):
    """The items, and the odd rows."""
    source = open_source(get_benchmark(name).release, data, ())
    items = [item for task in source.tasks for item in source.items(task)]
    return items, [row for rows in source.odd_rows.values() for row in rows]


def essence(name, data):
    items, odd_rows = read(name, data)
    assert not odd_rows
    return [
        (each.id, each.question, each.options, each.reference, [part.media.read() for part in each.media])
        for each in items
    ]


@pytest.mark.parametrize("name", WRITERS)
def test_another_benchmarks_files_are_refused_by_their_columns(pictures, tmp_path, name):
    WRITERS[name](tmp_path, pictures)
    for other in WRITERS.keys() - {name}:
        with pytest.raises(InputError, match=r"is not a release of .* has .*question|no file holds .* It holds \w"):
            read(other, tmp_path)


def test_cvbench_is_read_once_from_either_of_its_forms(pictures, tmp_path):
    records = WRITERS["cvbench"](tmp_path / "CV-Bench", pictures)
    wanted = essence("cvbench", tmp_path)
    for record in records:
        path = tmp_path / "CV-Bench" / record["filename"]
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(record.pop("pictures")[0], path)
    for kind in ("2D", "3D"):
        write_lines(
            tmp_path / f"CV-Bench/test_{kind.lower()}.jsonl", [each for each in records if each["type"] == kind]
        )
    assert essence("cvbench", tmp_path) == wanted
    for path in tmp_path.glob("*/*.parquet"):
        path.unlink()
    assert essence("cvbench", tmp_path) == wanted


def test_a_fault_in_one_of_cvbenchs_two_files_is_named(pictures, tmp_path):
    WRITERS["cvbench"](tmp_path, pictures)
    path = tmp_path / "test_3d.parquet"
    pq.write_table(pq.read_table(path).drop_columns("source"), path)
    with pytest.raises(InputError, match=r"test_3d.parquet, row 1: it has no 'source'; its keys are idx"):
        read("cvbench", tmp_path)


def test_cvbenchs_files_may_both_count_from_zero(pictures, tmp_path):
    records = WRITERS["cvbench"](tmp_path, pictures[:2])
    store_cvbench(tmp_path, [record | {"idx": record["idx"] % 6} for record in records])
    items, odd_rows = read("cvbench", tmp_path)
    assert len({item.id for item in items}) == 12 and not odd_rows
    assert len({item.cluster for item in items if item["source"] == "omni3d"}) == 2


def test_blink_is_read_under_other_file_names(pictures, tmp_path):
    WRITERS["blink"](tmp_path, pictures)
    wanted = essence("blink", tmp_path)
    for path in list(tmp_path.glob("*/*.parquet")):
        path.rename(tmp_path / f"{path.parent.name}_{path.name.partition('-')[0]}.parquet")
    assert essence("blink", tmp_path) == wanted and len(wanted) == 29


@pytest.mark.parametrize("column", ["image", "image_base64"])
def test_embspatials_copy_is_read_and_its_clusters_are_then_its_pictures(pictures, tmp_path, column):
    rows = []
    for record in WRITERS["embspatial"](tmp_path / "own", pictures[:5]):
        picture = embedded(record["pictures"][0])
        del record["scene_id"]
        rows.append(record | {column: picture if column == "image" else base64.b64encode(picture["bytes"]).decode()})
    write_parquet(tmp_path / "copy/data/test-00000-of-00001.parquet", rows)
    assert essence("embspatial", tmp_path / "copy") == essence("embspatial", tmp_path / "own")
    assert len({item.cluster for item in read("embspatial", tmp_path / "copy")[0]}) == 5


def test_embspatials_file_is_parsed_once_and_its_pictures_are_not_held(pictures, tmp_path, monkeypatch):
    record = WRITERS["embspatial"](tmp_path, pictures)[0] | {"pictures": None}
    large = [bytes([number]) * 100_000 for number in range(30)]
    rows = [
        record | {"relation": ["close", "far"][number % 2], "image": base64.b64encode(data).decode()}
        for number, data in enumerate(large)
    ]
    (tmp_path / "embspatial_bench.json").write_text(json.dumps(rows))
    opened = []
    json_rows = table_release.json_rows
    monkeypatch.setattr(table_release, "json_rows", lambda path, marks: opened.append(path) or json_rows(path, marks))

    get_benchmark("embspatial")  # What its import allocates should not count.
    tracemalloc.start()
    items, _ = read("embspatial", tmp_path)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(opened) == 1 and held < sum(map(len, large)) / 3
    assert sorted(item.picture.read() for item in items) == large


@pytest.mark.slow
def test_embspatials_repeated_ids_are_all_scored(cli, pictures, tmp_path):
    records = [each | {"question_id": "mp3d_1"} for each in WRITERS["embspatial"](tmp_path, pictures)]
    store_embspatial(tmp_path / "release", records)
    replies = [
        {"question_id": "mp3d_1", "relation": each["relation"], "reply": "ABCD"[each["answer"]]} for each in records
    ]
    path = write_lines(tmp_path / "replies.jsonl", replies)
    assert cli("score", "embspatial", "--data", tmp_path / "release", "--predictions", path, "--out", tmp_path)[0] == 0
    scores = lines(tmp_path / "embspatial/scores.jsonl")
    assert [score["official"]["accuracy"] for score in scores] == [1] * 12
    assert summary(tmp_path / "embspatial")["clusters"]["distance"] == 4


@pytest.mark.parametrize("column", ["image_bytes", "images"])
def test_sats_copies_are_read_in_shards_with_picture_structs(pictures, tmp_path, column):
    records = WRITERS["sat"](tmp_path / "own", pictures)
    rows = [record | {column: [embedded(each) for each in record["pictures"]]} for record in records]
    write_parquet(tmp_path / "copy/data/test-00000-of-00002.parquet", rows[:3])
    write_parquet(tmp_path / "copy/data/test-00001-of-00002.parquet", rows[3:])
    write_parquet(tmp_path / "copy/data/val-00000-of-00001.parquet", rows)
    assert essence("sat", tmp_path / "copy") == essence("sat", tmp_path / "own")


@pytest.mark.parametrize("name", ["erqa", "blink", "sat"])
def test_questions_that_start_with_one_picture_are_a_cluster(pictures, tmp_path, name):
    WRITERS[name](tmp_path, pictures[:3])
    items, _ = read(name, tmp_path)
    pairs = {(item.cluster, item.media[0].media.read()) for item in items}
    assert len(pairs) == len({cluster for cluster, _ in pairs}) == 3


@pytest.mark.parametrize(
    ("name", "store", "change", "cause", "lost"),
    [
        ("erqa", store_erqa, {"answer": "maybe"}, "must be an option's letter", 1),
        ("erqa", store_erqa, {"visual_indices": [-1]}, "must list offsets", 1),
        ("erqa", store_erqa, {"pictures": []}, "lacks a picture", 1),
        ("erqa", store_erqa, {"visual_indices": [0, 7]}, "1 pictures but 2 visual_indices", 0),
        ("erqa", store_erqa, {"question": "Which mark?"}, "were not found", 0),
        ("cvbench", store_cvbench, {"answer": "(H)"}, "none of its options", 1),
        ("cvbench", store_cvbench, {"source": "Flickr"}, "its source, 'Flickr'", 1),
        ("cvbench", store_cvbench, {"prompt": None}, "no prompt", 0),
        ("embspatial", store_embspatial, {"answer": 4}, "counting from 0", 1),
        ("sat", store_sat, {"correct_answer": "upwards"}, "'upwards', is none of", 2),
    ],
)
def test_an_odd_row_is_named_and_the_rest_are_read(pictures, tmp_path, name, store, change, cause, lost):
    first, *rest = WRITERS[name](tmp_path, pictures)
    whole = len(read(name, tmp_path)[0])
    store(tmp_path, [first | change, *rest])
    items, odd_rows = read(name, tmp_path)
    assert len(items) == whole - lost and len(odd_rows) == max(lost, 1)
    assert all(cause in row.cause and row.is_scored == (not lost) for row in odd_rows)


def test_a_picture_that_is_not_base64_sets_its_row_aside(pictures, tmp_path):
    WRITERS["embspatial"](tmp_path, pictures)
    edit_json(tmp_path / "embspatial_bench.json", lambda rows: rows[0].update(image="abcde"))
    items, (odd_row,) = read("embspatial", tmp_path)
    assert len(items) == 11 and odd_row.name == "close/mp3d_0"


@pytest.mark.parametrize("name", ["erqa", "sat"])
def test_a_table_without_pictures_is_refused_with_its_columns(pictures, tmp_path, name):
    WRITERS[name](tmp_path, pictures)
    for path in tmp_path.rglob("*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.select([column for column in table.column_names if "image" not in column]), path)
    with pytest.raises(InputError, match=r"it has no 'image.*its keys are .*question_type"):
        read(name, tmp_path)


@pytest.mark.slow
def test_only_the_files_that_are_needed_come_from_the_hub(hub, pictures, tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name, pictures)
        (tmp_path / name / "test_2d.jsonl").write_text("A file that repeats the rows.")
        hub.add(get_benchmark(name).release.repo, tmp_path / name)
    tasks = [f"--task={task}" for task in ("other", "depth", "iq_test", "far", "goal_aim")]
    process(
        *EMBENCH, "run", ",".join(WRITERS), *tasks, "--model", "echo", "--out", tmp_path / "run", env=hub.env(tmp_path)
    )
    assert sorted(hub.fetched) == [
        "IQ_Test/val-00000-of-00001.parquet",
        "SAT_test.parquet",
        "data/test-00000-of-00001.parquet",
        "embspatial_bench.json",
        "test_3d.parquet",
    ]
    assert [summary(tmp_path / "run" / name)["counts"]["total"] for name in WRITERS] == [2, 3, 2, 2, 4]
