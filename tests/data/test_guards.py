"""Paths stay inside the release, strings are never evaluated, and what is past a limit is refused quickly."""

import io
import json
import resource
import struct
import tarfile
import zlib

import numpy as np
import pytest
from clips import write
from helpers import EMBENCH, edit_json, process

from embench.errors import MAX_RECORD_CHARS, MAX_TEXT_FILE_BYTES

TASK = "trajectory/gripper_trajectory_official.json"


def run(cli, name, data):
    return cli("run", name, "--data", data, "--model", "echo", "--limit", 1, "--out", data / "out")


@pytest.mark.parametrize(
    "path",
    [
        "../../outside.png",
        "..\\..\\outside.png",
        "{root}/outside.png",
        "link.png",
        "linked/outside.png",
        "C:\\a.png",
        "file:///a.png",
    ],
)
def test_a_path_that_leaves_the_release_is_refused(path, cli, own_releases):
    folder = own_releases / "bear/trajectory"
    (own_releases / "outside.png").write_bytes((folder / "images/gripper_trajectory_0.png").read_bytes())
    (folder / "link.png").symlink_to(own_releases / "outside.png")
    (folder / "linked").symlink_to(own_releases)
    edit_json(own_releases / "bear" / TASK, lambda rows: rows[1].update(image=path.format(root=own_releases)))
    status, said = run(cli, "bear", own_releases)
    assert status == 2 and "leads outside" in said and "gripper_trajectory_official.json" in said and "idx 1" in said


def test_a_path_may_go_up_and_down_inside_the_release(cli, own_releases):
    edit_json(
        own_releases / "bear" / TASK, lambda rows: [row | {"image": f"../trajectory/./{row['image']}"} for row in rows]
    )
    assert run(cli, "bear", own_releases)[0] == 0


@pytest.mark.parametrize(("name", "link"), [("../up.mp4", ""), ("/top.mp4", ""), ("demo/link.mp4", "../../up.mp4")])
def test_an_archive_member_that_leaves_is_refused(name, link, cli, own_releases):
    with tarfile.open(own_releases / "vpb/data/test_videos.tar", "a") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = (tarfile.SYMTYPE if link else tarfile.REGTYPE), link
        archive.addfile(member, io.BytesIO())
    for status, said in (
        run(cli, "vpb", own_releases),
        cli("build", "vpb", "--data", own_releases, "--out", own_releases),
    ):
        assert status == 2 and f"the member {name!r} leads outside the release's folder" in said


def test_options_are_parsed_and_never_evaluated(cli, own_releases):
    code = f"{{'A': open({str(own_releases / 'ran')!r}, 'w'), 'B': 'b'}}"
    edit_json(own_releases / "bear" / TASK, lambda rows: rows[0].update(options=code))
    status, said = run(cli, "bear", own_releases)
    assert status == 2 and "plain Python literal" in said and not (own_releases / "ran").exists()


def _huge_png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(bytes(10**6)))
    )


def _caps():
    resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


def refusal(command, bear, status):
    """What a command prints under the caps on memory and time. It must be short, and hold no traceback."""
    done = process(*EMBENCH, *command, "--data", bear, "--out", bear.parent / "out", status=status, preexec_fn=_caps)
    assert "Traceback" not in done.stderr
    assert len(done.stderr) < 2000
    return " ".join((done.stdout + done.stderr).split())


def echo(task):
    return ["run", "bear", "--model", "echo", "--task", task]


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "side"), [("images", 11_000), ("images", 90_000), ("masks", 90_000)])
def test_a_picture_or_mask_with_too_many_pixels_fails_its_item(folder, side, own_releases):
    name = f"bbox/{folder}/general_object_bbox_0.png"
    (own_releases / "bear" / name).write_bytes(_huge_png(side))
    said = refusal(echo("general_object_bbox"), own_releases / "bear", status=3)
    assert f"{name}: the picture is over the limit of 100,000,000 pixels" in said


@pytest.mark.slow
def test_too_many_frames_are_refused(own_releases):
    said = refusal([*echo("general_object_bbox"), "--frames", 10**9], own_releases / "bear", status=2)
    assert "--frames" in said and "to the limit of 4,096" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fps", 30], "frames are over the limit of 4,096; lower --fps or --frames"),
        (["--frames", 4000], "frames are over the limit of 2,000,000,000 pixels; set --max-pixels"),
    ],
)
def test_a_clip_that_would_give_too_many_frames_or_pixels_fails_its_item(flags, message, own_releases):
    frames = [np.zeros((1080, 1920, 3), np.uint8)] * 2
    write(own_releases / "bear/task_planning/videos/next_action_prediction_0.mp4", frames, ticks=[0, 10**6])
    said = refusal([*echo("next_action_prediction"), *flags], own_releases / "bear", status=3)
    assert "next_action_prediction_0.mp4" in said and message in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "message"),
    [
        (50_000, "'options' is neither JSON nor a plain Python literal"),
        (500_000, "'options' is over the limit of 100,000 characters"),
    ],
)
def test_options_that_are_too_deep_or_too_long_are_refused(length, message, own_releases):
    edit_json(own_releases / "bear" / TASK, lambda rows: rows[0].update(options="[" * length))
    assert f"(idx 0): {message}" in refusal(echo("gripper_trajectory"), own_releases / "bear", status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps("9" * 5_000_000), "the reply to general_object_bbox/0 is over the limit of 4,000,000 characters"),
        ("[" * 10**6 + "]" * 10**6, "the JSON is nested past the limit of 64 levels"),
    ],
    ids=["long", "deep"],
)
def test_a_prediction_that_is_too_long_or_too_deep_is_refused(text, message, own_releases, tmp_path):
    (tmp_path / "p.jsonl").write_text(f'{{"id": "general_object_bbox/0", "text": {text}}}')
    said = refusal(["score", "bear", "--predictions", tmp_path / "p.jsonl"], own_releases / "bear", status=2)
    assert f"p.jsonl, line 1: {message}" in said


def _filled(start, unit, end, length):
    return start + unit * ((length - len(start) - len(end)) // len(unit)) + end


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parts", "length", "message"),
    [
        ("p.jsonl", ('{"id": "x", "text": "😀', "x", '"}'), 190_000_000, "a record is over the limit of 10,000,000"),
        ("p.json", ('{"more": [', "[],", '[]], "id": "x"}'), 30_000_000, "a record is over the limit of 10,000,000"),
        ("p.jsonl", ('{"id": "x", "text": [', "[[[[]]]],", "0]}"), MAX_RECORD_CHARS, "no reply matches an item"),
        ("p.csv", ("id,text\nx,😀", "x", "\n"), MAX_TEXT_FILE_BYTES - 3, "a row is over the limit of 10,000,000"),
        ("p.csv", ("id,text\nx,", "x", "\n"), 190_000_000, "the file is over the limit of 100,000,000 bytes"),
    ],
    ids=["text", "lists", "lists within the limit", "cell", "table"],
)
def test_the_limit_on_a_record_holds(name, parts, length, message, own_releases, tmp_path):
    (tmp_path / name).write_text(_filled(*parts, length))
    said = refusal(["score", "bear", "--predictions", tmp_path / name], own_releases / "bear", status=2)
    (tmp_path / name).unlink()
    assert message in said
