"""Small releases of ERQA, CV-Bench, BLINK, EmbSpatial-Bench and SAT, in their publishers' layouts.

Each `write_NAME(folder, pictures)` takes any picture files, and returns its records. Their questions are invented.
A record's `pictures` are the files that it shows, in the release's order.
"""

import base64
import itertools
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

REQUEST = "Please answer with the letter of the right option alone."
THINGS = ["mug", "garage door", "sofa", "red bowl", "table lamp", "towel", "kettle"]
ERQA_TYPES = [
    "Spatial Reasoning",
    "Action Reasoning",
    "Trajectory Reasoning",
    "State Estimation",
    "Task Reasoning",
    "Multi-view Reasoning",
    "Pointing",
    "Other",
]
_LATER_IMAGES = ["the second image", "the third image"]
_POINTS = ["Point A", "Point B", "Point C", "Point D"]
# Each configuration's number of pictures and its options.
BLINK_CONFIGS = {
    "Art_Style": (3, _LATER_IMAGES),
    "Counting": (1, ["0", "3", "2", "1"]),
    "Forensic_Detection": (4, ["the first image", *_LATER_IMAGES, "the fourth image"]),
    "Functional_Correspondence": (2, _POINTS),
    "IQ_Test": (1, ["picture A", "picture B", "picture C", "picture D"]),
    "Jigsaw": (3, _LATER_IMAGES),
    "Multi-view_Reasoning": (2, ["left", "right"]),
    "Object_Localization": (1, ["Box A", "Box B"]),
    "Relative_Depth": (1, ["A is closer", "B is closer"]),
    "Relative_Reflectance": (1, ["A is darker", "B is darker", "About the same"]),
    "Semantic_Correspondence": (2, _POINTS),
    "Spatial_Relation": (1, ["yes", "no"]),
    "Visual_Correspondence": (2, _POINTS),
    "Visual_Similarity": (3, _LATER_IMAGES),
}
SAT_TYPES = {
    "ego_movement": (2, ["rotated left", "rotated right"]),
    "obj_movement": (2, ["the chair was moved left and towards the camera", "no objects moved"]),
    "goal_aim": (1, ["left by 58 degrees", "right by 58 degrees"]),
    "action_conseq": (1, ["yes", "no"]),
    "perspective": (1, ["Closer", "Further"]),
}
_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def embedded(picture):
    return {"bytes": Path(picture).read_bytes(), "path": Path(picture).name}


def write_parquet(path, rows, types=None):
    """`types` is for the columns that may hold only nulls or empty lists. `pictures` is never written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [name for name in rows[0] if name != "pictures"]
    columns = {name: pa.array([row[name] for row in rows], (types or {}).get(name)) for name in names}
    pq.write_table(pa.table(columns), path)


def _things(number, count=4):
    return [THINGS[(number + at) % len(THINGS)] for at in range(count)]


def _take(supply, count):
    return list(itertools.islice(supply, count))


def _prompted(question, choices, number):
    lines = [f"({letter}) {text}" for letter, text in zip("ABCDEF", choices, strict=False)]
    prompt = "\n".join([f"{question} Pick one of these.", *lines])
    return {
        "question": question,
        "choices": choices,
        "answer": f"({'ABCDEF'[number % len(choices)]})",
        "prompt": prompt,
    }


def store_erqa(folder, records):
    rows = [record | {"images": [embedded(each) for each in record["pictures"]]} for record in records]
    types = {"visual_indices": pa.list_(pa.int64()), "images": pa.list_(_IMAGE)}
    write_parquet(Path(folder, "data/test-00000-of-00001.parquet"), rows, types)
    return records


def write_erqa(folder, pictures):
    supply = itertools.cycle(pictures)
    records = []
    for number in range(2 * len(ERQA_TYPES)):
        options = " ".join(f"{letter}. {text}." for letter, text in zip("ABCD", _things(number), strict=True))
        question = f"Before: after: which thing did robot {number} move? Choices: {options} {REQUEST}"
        indices = [[0], [7, 14], [], [len(question), 0, 14]][number % 4]
        records.append(
            {
                "question_id": f"ERQA_{number + 1}",
                "question": question,
                "question_type": ERQA_TYPES[number // 2],
                "answer": "ABCD"[number // 2 % 4],
                "visual_indices": indices,
                "pictures": _take(supply, len(indices) or 1),
            }
        )
    return store_erqa(folder, records)


def store_cvbench(folder, records):
    for kind in ("2D", "3D"):
        rows = [record | {"image": embedded(record["pictures"][0])} for record in records if record["type"] == kind]
        write_parquet(Path(folder, f"test_{kind.lower()}.parquet"), rows)
    return records


def write_cvbench(folder, pictures):
    supply = itertools.cycle(pictures)
    tasks = [
        ("2D", "Count", "How many things are on shelf {}?", ["3", "2", "1", "0", "5", "4"]),
        ("2D", "Relation", "Where is mug {}, seen from the bowl?", ["left", "right"]),
        ("3D", "Depth", "Which thing is closer to camera {}?", _things(0, 2)),
        ("3D", "Distance", "Which thing is closer to box {}?", _things(2, 2)),
    ]
    records = []
    for kind, task, question, choices in tasks:
        for source in ["ADE20K", "COCO", "COCO"] if kind == "2D" else ["Omni3D"] * 3:
            number = len(records)
            picture = Path(next(supply))
            records.append(
                {
                    "idx": number,
                    "type": kind,
                    "task": task,
                    **_prompted(question.format(number), choices, number),
                    "filename": f"img/{kind}/{task.lower()}/{number}{picture.suffix}",
                    "source": source,
                    "source_filename": f"photos/{picture.name}",
                    "pictures": [picture],
                }
            )
    return store_cvbench(folder, records)


def write_blink(folder, pictures):
    supply = itertools.cycle(pictures)
    records = []
    for config, (count, choices) in BLINK_CONFIGS.items():
        rows = []
        for number in (1, 2, 3) if config == "Counting" else (1, 2):
            shown = _take(supply, count)
            record = {
                "idx": f"val_{config}_{number}",
                "sub_task": config.replace("_", " "),
                **_prompted(f"Which fits best in puzzle {len(records)}?", choices, number),
                "pictures": shown,
            }
            records.append(record)
            rows.append(record | {f"image_{at + 1}": embedded(shown[at]) if at < count else None for at in range(4)})
        types = {f"image_{at + 1}": _IMAGE for at in range(4)}
        write_parquet(Path(folder, config, "val-00000-of-00001.parquet"), rows, types)
        hidden = [row | {"idx": row["idx"].replace("val", "test"), "answer": "hidden"} for row in rows]
        write_parquet(Path(folder, config, "test-00000-of-00001.parquet"), hidden, types)
    return records


def store_embspatial(folder, records):
    rows = []
    for record in records:
        row = {name: value for name, value in record.items() if name != "pictures"}
        rows.append(row | {"image": base64.b64encode(Path(record["pictures"][0]).read_bytes()).decode()})
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "embspatial_bench.json").write_text(json.dumps(rows, indent=4))
    Path(folder, "embspatial_sft.json").write_text(json.dumps([rows[0] | {"question_id": "for_training"}]))
    return records


def write_embspatial(folder, pictures):
    supply = itertools.cycle(pictures)
    records = []
    for relation in ["close", "far", "above", "under", "left", "right"] * 2:
        number = len(records)
        options = _things(number)
        if relation not in ("close", "far"):
            options = [f"The mug is {where} the sofa." for where in ("above", "beneath", "left of", "right of")]
        picture = Path(next(supply))
        records.append(
            {
                "question_id": f"mp3d_{number}",
                "data_source": "mp3d",
                "scene_id": picture.stem,
                "question": f"What is true of room {number}?",
                "relation": relation,
                "answer_options": options,
                "answer": number % 4,
                "objects": [{"name": "label never to be shown", "bbox": [1, 2, 3, 4]}],
                "pictures": [picture],
            }
        )
    return store_embspatial(folder, records)


def store_sat(folder, records):
    rows = [record | {"image_bytes": [Path(each).read_bytes() for each in record["pictures"]]} for record in records]
    write_parquet(Path(folder, "SAT_test.parquet"), rows)
    for other in ("val", "train", "static"):
        write_parquet(Path(folder, f"SAT_{other}.parquet"), rows[:1])
    return records


def write_sat(folder, pictures):
    supply = itertools.cycle(pictures)
    records = []
    for question_type, (count, answers) in SAT_TYPES.items():
        for correct in answers:
            records.append(
                {
                    "question": f"What happens in scene {len(records)}?",
                    "answers": answers,
                    "correct_answer": correct,
                    "question_type": question_type,
                    "pictures": _take(supply, count),
                }
            )
    return store_sat(folder, records)


WRITERS = {
    "erqa": write_erqa,
    "cvbench": write_cvbench,
    "blink": write_blink,
    "embspatial": write_embspatial,
    "sat": write_sat,
}
