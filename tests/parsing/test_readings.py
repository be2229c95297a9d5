"""Instrument readings, judged as a person would judge them."""

import itertools
import json

import pytest
from helpers import DATA, lines, write_lines
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import embench
from embench.benchmarks.measurebench import MeasureBench
from embench.config import Scoring
from embench.kinds import get_kind
from embench.metrics.interval_match.careful_rule import careful_verdict, read_reply, repaired
from embench.parsing.units import is_listed, leading_unit
from embench.types import Reply

AMPERES = {"interval": [9.5, 9.7], "units": ["A"]}
CASES = lines(DATA / "reading_cases.jsonl")


@pytest.mark.parametrize("tag", sorted({case["tag"] for case in CASES}))
def test_cases(tag):
    for case in (case for case in CASES if case["tag"] == tag):
        verdict, reading = careful_verdict(case["reply"], case)
        assert {"number": verdict.number, "unit": verdict.unit} == case["expected"], case["reply"]
        assert bool(reading) == case.get("read", True), case["reply"]


def written(value, is_clock):
    if not is_clock:
        return repr(value)
    return f"{int(value // 3600)}:{int(value // 60 % 60):02}:{int(value % 60):02}"


@pytest.mark.slow
def test_each_real_label_accepts_its_own_answer_and_no_other(shared):
    rows = lines(shared / "replies/measurebench_labels.jsonl")
    assert len(rows) == 311
    for row in rows:
        label = row["evaluator_kwargs"]
        raw_units = label["units"] if "intervals" in label and label["units"] else itertools.repeat(label["units"])
        for interval, units in zip(repaired(label), raw_units, strict=False):
            for value, unit in itertools.product((interval.low, interval.high), units or [""]):
                answer = f"{written(value, interval.clock)} {unit}"
                for reply in (f"Final Answer: {answer}", f"The instrument reads {answer}.", answer):
                    assert careful_verdict(reply, label)[0].correct, (reply, label)
            beyond = written(interval.high + (1800 if interval.clock else 1e7), interval.clock)
            assert not careful_verdict(f"Final Answer: {beyond} {unit}", label)[0].number, label
            if interval.units:
                assert not careful_verdict(f"Final Answer: {interval.low} lux", label)[0].unit, label


# Each line is one unit, which is none of the others.
UNITS = """
A|amps|Amperes|安
mA|milliamps|milli-amperes|ma
kA|kiloamperes
Ah|amp-hours
V AC|VAC|AC volts|ACV|V (a.c.)
V DC|Vdc|DC V|volts direct current
VA|volt-amperes
mW|milliwatts
MW|megawatts
kW|kilowatts|KW
kWh|kW·h|kilowatt hours
mΩ|milliohms
MΩ|Mohm|megaohms|M ohms
m|metres|M
mm|MM|millimeters
mmHg|mm of mercury
mmH2O|mm water column
m2|m^2|square meters|sq. m
m3|cubic metres|meters cubed
m/s|meters per second|m s^-1
m/s2|m/s/s|m·s^-2|metres per second squared
ms|milliseconds
L|litres|l
mL|ML|cc|cm^3
L/min|l·min^-1|LPM
L/h|litres an hour
kg|kgs|kilos
kg/cm2|kgf per square centimetre
lb|lbs|pounds
psi|lbs/in2
Pa|pascals
MPa|Mpa|megapascals
mPa|millipascals
hPa|hectopascals
kN|kilonewtons
kn|knots
rpm|r/min|revolutions per minute
bpm|beats/min
US gal|U.S. gallons
imperial gallons|UK gal
% RH|percent relative humidity
% SpO2
°|degrees|° NNE
°C|degrees Celsius|deg C
°F|Fahrenheit
"""


def test_a_unit_is_its_own_spellings_and_no_others():
    units = [line.split("|") for line in UNITS.strip().splitlines()]
    for own, other in itertools.product(units, repeat=2):
        for spelling, listed in itertools.product(own, other):
            assert is_listed(spelling, [listed]) == (own is other), (spelling, listed)
    for spelling in itertools.chain(*units):
        assert leading_unit(f"{spelling}, I think") == spelling


@given(st.integers(0, 12), st.integers(0, 58), st.integers(0, 23), st.sampled_from(["{H}:{m:02}", "{h}:{m:02} {p}"]))
def test_a_dial_is_compared_modulo_twelve_hours(label_hour, minute, hour, spelling):
    label = {"interval": [f"{label_hour}:{minute:02}", f"{label_hour}:{minute + 1:02}"], "units": []}
    reply = spelling.format(H=hour, h=hour % 12 or 12, m=minute, p="PM" if hour > 11 else "AM")
    assert careful_verdict(reply, label)[0].correct == (hour % 12 == label_hour % 12)


@pytest.mark.parametrize(
    ("reply", "rule", "words"),
    [
        ("Each tick is 0.2 A.\n**Final Answer:** nine point six amps", "marked", "nine point six amps"),
        ("9.6 A\nThe scale ends at 10 A.", "alone", "9.6 A"),
        ("1. The scale ends at 10 A.\n2. So the meter reads 9.6 A.", "concluded", "9.6 A"),
        ("A steady 9.6 A flows.", "mentioned", "9.6 A"),
        ("Answer: 4 A. Wait, I misread it. Answer: 9.6 A", "corrected", "9.6 A"),
        ("Answer: 9 A or 10 A", "hedged", "9 A"),
        ("I see 9 A here and 4 A there.", "conflict", "9 A here and 4 A"),
    ],
)
def test_the_rule_and_the_span(reply, rule, words):
    evidence = read_reply(reply, AMPERES)
    assert (evidence.rule, reply[slice(*evidence.span)]) == (rule, words)


def test_a_repeated_answer_that_is_cut_off_in_its_number_still_stands():
    assert careful_verdict("Answer: 9.6 A\nAnswer: 9.6 A\nAnswer: 9", AMPERES, cut=True)[0].correct
    assert careful_verdict("Answer: 9.4 A\nFinal Answer: 9.6 A", AMPERES, cut=True)[0].correct


def test_the_score_holds_the_evidence_and_what_the_official_rule_read(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "dial.png")
    row = {"id": "q", "image": "dial.png", "kind": "reading", "question": "Speed?", "answer": "1200 rpm"}
    reply = "<think>900?</think>Answer: 1,200 rpm"
    replies = write_lines(tmp_path / "p.jsonl", [{"id": "q", "text": reply}])
    embench.score(write_lines(tmp_path / "dials.jsonl", [row]), replies, tmp_path / "out")
    (score,) = lines(tmp_path / "out/dials/scores.jsonl")
    evidence = score["facts"]["evidence"]
    assert (evidence["rule"], reply[slice(*evidence["span"])]) == ("marked", "1,200 rpm")
    assert score["facts"]["official_read"] == "200"


@pytest.mark.parametrize("label", ["", "null", "{}", "9.6", json.dumps({"interval": [None, 1], "units": ["A"]})])
def test_a_label_that_cannot_be_read_is_a_miss_under_both_protocols(label):
    row = {"id": "q", "task": "real_world", "kind": "reading", "question": "?", "cluster": "q", "reference": label}
    score = MeasureBench().score(row | {"design": "", "image_type": ""}, Reply("q", "Answer: -1 A"), Scoring())
    assert score.official["accuracy"] == score.careful["accuracy"] == 0 and score.facts["raised"]
    assert get_kind("reading").display(score).answer == "-1 A"
