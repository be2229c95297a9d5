"""MeasureBench's layout: dial gauges, digital meters and clocks."""

import json
import math
import random
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageDraw

from embench.demo.drawing import COLOURS, made
from embench.media.pictures import encode

_SIDE, _MIDDLE = 320, 160


def _at(degrees: float, radius: float) -> tuple[float, float]:
    """Clockwise from the top of the dial."""
    return _MIDDLE + radius * math.sin(math.radians(degrees)), _MIDDLE - radius * math.cos(math.radians(degrees))


def _dial(marks: dict[str, float], hands: list[tuple[float, int, Any]], label: str = "") -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), (205, 208, 214))
    pen = ImageDraw.Draw(image)
    pen.ellipse((10, 10, _SIDE - 10, _SIDE - 10), fill="white", outline=(50, 50, 50), width=6)
    for text, angle in marks.items():
        pen.line([_at(angle, 130), _at(angle, 144)], "black", 3)
        pen.text(_at(angle, 112), text, "black", anchor="mm", font_size=22)
    pen.text(_at(180, 70), label, "black", anchor="mm", font_size=24)
    for angle, length, colour in hands:
        pen.line([_at(0, 0), _at(angle, length)], colour, 6)
    pen.ellipse((_MIDDLE - 7, _MIDDLE - 7, _MIDDLE + 7, _MIDDLE + 7), fill="black")
    return image


def _gauge(draw: random.Random) -> tuple[Image.Image, str, str, str, dict[str, Any]]:
    value = draw.randint(2, 18) / 2
    image = _dial({str(n): 27 * n - 135 for n in range(11)}, [(27 * value - 135, 96, COLOURS["red"])], "bar")
    return (
        image,
        "pressure_gauge",
        "dial",
        "What pressure does the gauge show?",
        {"interval": [value - 0.3, value + 0.3], "units": ["bar"]},
    )


def _meter(draw: random.Random) -> tuple[Image.Image, str, str, str, dict[str, Any]]:
    value, image = draw.randint(11, 240) / 10, Image.new("RGB", (_SIDE, 200), (60, 64, 72))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((24, 40, _SIDE - 24, 160), 10, fill=(200, 220, 190))
    pen.text((_MIDDLE, 100), f"{value} V", "black", anchor="mm", font_size=72)
    return (
        image,
        "voltmeter",
        "digital",
        "What voltage does the meter show?",
        {"interval": [value, value], "units": ["V", "volt"]},
    )


def _clock(draw: random.Random) -> tuple[Image.Image, str, str, str, dict[str, Any]]:
    hour, minute = draw.randint(1, 11), draw.randrange(5, 60, 5)
    image = _dial(
        {str(n): 30 * n for n in range(1, 13)}, [(30 * hour + minute / 2, 60, "black"), (6 * minute, 96, "black")]
    )
    intervals = [[f"{each}:{minute - 1:02}", f"{each}:{minute + 1:02}"] for each in (hour, hour + 12)]
    return image, "clock", "dial", "What time does the clock show?", {"intervals": intervals, "units": [[], []]}


def write_measurebench(folder: Path, size: int) -> None:
    draw = random.Random(2)
    for split in ("real_world", "synthetic_test"):
        rows = []
        for at, instrument in enumerate([_gauge, _meter, _clock] * 2 * size):
            image, kind, design, question, label = instrument(draw)
            rows.append(
                {
                    "question_id": f"{kind}_{at}",
                    "question": question,
                    "image": {"bytes": encode(image, "PNG"), "path": f"{kind}_{at}.png"},
                    "image_type": kind,
                    "design": design,
                    "evaluator": "multi_interval_matching" if "intervals" in label else "interval_matching",
                    "evaluator_kwargs": json.dumps(label),
                    "meta_info": {"source": "drawn by the embench demo"},
                }
            )
        pq.write_table(pa.Table.from_pylist(rows), made(folder / "data" / f"{split}-00000-of-00001.parquet"))
