"""Writes releases in VSI-Bench's layout."""

import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from helpers import write_lines

SOURCES = ("arkitscenes", "scannet", "scannetpp")
SIDES = ["A. left", "B. right"]
THINGS = ["A. chair", "B. table", "C. door", "D. lamp"]
QUESTIONS = {
    "object_counting": ("How many chair(s) stand in this room?", None, "3"),
    "object_abs_distance": ("How far is the sofa from the door (in meters)?", None, "2.3"),
    "object_size_estimation": ("How long is the table, measured in centimeters?", None, "173"),
    "room_size_estimation": ("How large is this room (in square meters)?", None, "25.5"),
    "object_rel_distance": ("Which of these is nearest to the sofa?", THINGS, "C"),
    "object_rel_direction_easy": ("From the door, on which side is the sofa?", SIDES, "A"),
    "object_rel_direction_medium": ("From the bed, where is the lamp?", [*SIDES, "C. back"], "B"),
    "object_rel_direction_hard": ("From the sink, where is the bin?", ["A. front-left", "B. back-left"], "B"),
    "route_planning": ("Which way do you turn for the door?", ["A. Turn Left", "B. Turn Right", "C. Turn Back"], "C"),
    "obj_appearance_order": ("In which order do they appear?", ["A. bed, lamp, door", "B. door, bed, lamp"], "A"),
}


def write_release(folder, rows, clip_of):
    """`clip_of` gives a row's clip as bytes. The labels are written in both of the publisher's forms."""
    folder.mkdir(parents=True)
    write_lines(folder / "test.jsonl", [{key: row[key] for key in row if key != "pruned"} for row in rows])
    table = pa.Table.from_pylist(rows)
    for name, is_pruned in (("debiased", False), ("pruned", True)):
        pq.write_table(table.filter([row["pruned"] == is_pruned for row in rows]), folder / f"test_{name}.parquet")
    for source in SOURCES:
        clips = {row["scene_name"]: clip_of(row) for row in rows if row["dataset"] == source}
        with zipfile.ZipFile(folder / f"{source}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for scene, clip in clips.items():
                archive.writestr(f"{source}/{scene}.mp4", clip)
    return folder


def write_vsibench(folder, clips):
    """Every type of question on each of the clips. Scenes of different sources share their names."""
    rows = []
    clip_of_row = []
    for number, clip in enumerate(clips):
        scene = {"dataset": SOURCES[number % 3], "scene_name": str(41069025 + number // 3), "pruned": number % 2 == 1}
        for task, (question, options, truth) in QUESTIONS.items():
            label = {"question_type": task, "question": question, "options": options, "ground_truth": truth}
            rows.append({"id": len(rows), **scene, **label})
            clip_of_row.append(clip)
    return write_release(folder, rows, lambda row: clip_of_row[row["id"]].read_bytes())
