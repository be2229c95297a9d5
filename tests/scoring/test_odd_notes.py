"""What a run says of replies and rows that are not as the protocol has them."""

import logging

import pyarrow as pa
import pyarrow.parquet as pq
from helpers import edit_json

import embench
from embench.benchmarks.base import Benchmark
from embench.benchmarks.bear import Bear
from embench.data.odd_rows import OddRow, warn_of


def image_notes(summaries):
    return [note for note in summaries["bear"]["departures"] if "saw an image" in note]


def test_replies_that_saw_an_image_on_a_video_only_task_are_a_departure(own_releases, tmp_path, monkeypatch):
    release = own_releases / "bear"
    picture = next((release / "pointing").rglob("*.png")).relative_to(release)
    (labels,) = release.rglob("object_localization_official.json")
    edit_json(labels, lambda rows: [rows[0] | {"image": f"../{picture}"}, *rows[1:]])
    flags = {"data": own_releases, "task": ["object_localization", "path_planning"], "frames": 2}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Bear, "media", Benchmark.media)
        embench.run("bear", "echo", tmp_path / "run", **flags)

    (note,) = image_notes(embench.score(tmp_path / "run"))
    assert note.startswith("1 reply saw an image") and "(object_localization/0)" in note and "--ask-again" in note

    assert not image_notes(embench.run("bear", "echo", tmp_path / "run", ask_again=True, **flags))
    assert not image_notes(embench.score(tmp_path / "run", write_predictions=tmp_path / "files"))
    files = sorted((tmp_path / "files").rglob("*.json"))
    assert not image_notes(embench.score("bear", files, tmp_path / "imported", data=own_releases))


def test_the_warning_of_odd_rows_agrees_with_their_number(caplog):
    rows = [OddRow("t", "a", "blank"), OddRow("t", "b", "odd", True), OddRow("t", "c", "odd", True)]
    with caplog.at_level(logging.WARNING, "embench"):
        warn_of("bear", rows)
    assert "1 row is set aside: a (blank)" in caplog.text and "2 rows are odd, but scored: b" in caplog.text


def test_a_build_names_an_empty_picture_cell_once(cli, own_releases, tmp_path):
    shard = next((own_releases / "measurebench").rglob("real_world*.parquet"))
    table = pq.read_table(shard)
    rows = table.to_pylist()
    rows[0]["image"] = None
    pq.write_table(pa.Table.from_pylist(rows, table.schema), shard)
    status, said = cli("build", "measurebench", "--data", own_releases, "--out", tmp_path / "root")
    assert status == 2 and said.count(f"real_world/{rows[0]['question_id']}:") == 1


def test_a_blank_mask_is_not_blamed_on_the_keys_and_may_also_be_set_aside(own_releases, tmp_path, caplog):
    (labels,) = (own_releases / "bear").rglob("general_object_pointing_official.json")

    def with_odd_rows(rows):
        misspelt = {"maks" if key == "mask" else key: value for key, value in rows[0].items()}
        return [*rows, rows[0] | {"idx": 90, "mask": ""}, misspelt | {"idx": 91}]

    edit_json(labels, with_odd_rows)
    flags = {"task": "general_object_pointing", "set_aside": ["general_object_pointing/90", "unheard/of"]}
    with caplog.at_level(logging.WARNING, "embench"):
        blank, misspelt = embench.run("bear", "echo", tmp_path, data=own_releases, **flags)["bear"]["odd_rows"]
    assert blank["cause"] == "it names no mask" and "maks" in misspelt["cause"]
    assert "--set-aside unheard/of names none" in caplog.text
