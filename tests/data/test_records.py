"""Users' text, JSON and CSV files, as different programs save them."""

import codecs
import json
import math
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embench import InputError
from embench.data import json_stream, parquet, text
from embench.data.records import json_values, read_records, read_text

UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        if isinstance(content, str):
            content = content.encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture(params=[1, 7, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", request.param)


def texts(path):
    return [record["text"] for record in read_records(path, ["id", "text"])]


def values(path):
    return [value for value, _ in json_values(path)]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_unicode_is_read_exactly_with_or_without_a_byte_order_mark(encoding, mark, save, caplog, any_block_size):
    reply = "26 °C 读数 😀 and a model's own Â°"
    table = f"{mark}id,text\r\n1,{reply}\r\n"
    lines = mark + json.dumps({"id": 1, "text": reply}, ensure_ascii=False)
    assert texts(save("a.csv", table.encode(encoding))) == [reply]
    assert texts(save("a.txt", lines.encode(encoding))) == [reply]
    assert read_text(save("a.env", f"{mark}{reply}\r\n".encode(encoding))) == f"{reply}\n"
    assert read_text(save("empty.env", mark.encode(encoding))) == ""
    assert caplog.text == ""


@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "reply",
    # In the last three, some neighbouring bytes happen to be valid UTF-8.
    ["26 °C", "café", "5 µA", "5 €", "it’s ±½ m²", "IRMÃ E NÃO", "é\0", "„groß“", "«\xa0été\xa0»", "“CAFÉ”"],
)
def test_a_windows_1252_table_is_read_with_a_warning(reply, ending, save, caplog):
    table = "id;text" + (ending or "\n") + f"1;{reply}{ending}"
    assert texts(save("a.csv", table.encode("cp1252"))) == [reply]
    assert "a.csv is not UTF-8; reading it as Windows-1252" in caplog.text


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xa0", b"\x81", b"\xff"])
@pytest.mark.parametrize("reply", ["26 °C", "5 µA", "10 kΩ", "“A”", "读数", "Łódź"])
def test_a_stray_byte_in_utf_8_is_refused_by_line(reply, stray, mark, save):
    path = save("a.csv", mark + f"id,text\n1,{reply}\n2,x".encode() + stray + b"\n3,y\n")
    with pytest.raises(InputError, match=rf"a\.csv, line 3: the byte 0x{stray.hex().upper()} is not valid UTF-8"):
        texts(path)


@pytest.mark.parametrize("encoding", UNICODE[1:])
def test_truncated_utf_16_or_32_is_refused_by_line(encoding, save):
    path = save("prompt.txt", "\ufeffone\ntwo".encode(encoding)[:-1])
    with pytest.raises(InputError, match=rf"prompt\.txt, line 2: .* is not valid {encoding.upper()}"):
        read_text(path)


def test_json_must_be_unicode(save, any_block_size):
    path = save("a.jsonl", '{"text": "°"}\n{}\n'.encode() + b'{"text": "\xe9"}\n')
    with pytest.raises(InputError, match=r"a\.jsonl, line 3: the byte 0xE9 is not valid UTF-8"):
        values(path)


def test_only_line_endings_end_a_row(save):
    path = save("a.csv", 'id,text\r\r\n1,a\x0cb\u2028c\r\r\n2,"d\r\ne"')
    assert texts(path) == ["a\x0cb\u2028c", "d\ne"]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('[{"id": 1}, {"id": 2}]', [1, 1]),
        ('\n[\n {"id": 1}\n ,\n {\n"id": 2}\n]\n', [3, 5]),
        ('{"id": 1}\r\n\r\n{"id": 2}\r\n', [1, 3]),
        ('{\n "id": 1\n}\n{\n "id": 2\n}', [1, 4]),
        ('{"id": 1}{"id": 2}', [1, 1]),
        ('[{"id": 1}, {"id": 2}]\r\n\x1a', [1, 1]),
        ('\ufeff{"id": 1}\n\ufeff{"id": 2}\n', [1, 2]),
        ('\ufeff[{"id": 1}]\n\ufeff[ ]\n\ufeff[{"id": 2}]\n', [1, 3]),
    ],
)
def test_json_as_a_list_or_as_consecutive_values(content, lines, save, any_block_size):
    path = save("a.json", content)
    assert list(json_values(path)) == [({"id": 1}, f"{path}, line {lines[0]}"), ({"id": 2}, f"{path}, line {lines[1]}")]


def test_pythons_nan_and_infinity_are_read(save, any_block_size):
    first, second, third = values(save("a.json", '[{"a": NaN}, -Infinity, 1234567890.25e-2]'))
    assert math.isnan(first["a"])
    assert (second, third) == (-math.inf, 1234567890.25e-2)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ('[,,{"id":1} {"id":2}]', 1, "extra comma"),
        ('[{"id":1},\n,{"id":2}]', 2, "extra comma"),
        ('[{"id":1},\n]', 2, "extra comma"),
        ('[{"id":1}\n{"id":2}]', 2, "expected ',' or ']'"),
        ('[{"id":1}\n}', 2, "expected ',' or ']'"),
        ('[{"id":1}]\n]', 2, "a stray ']'"),
        ('{"id":1}\n}', 2, "a stray '}'"),
        ('{"id":1}\n,{"id":2}', 2, "a stray ','"),
        ('[{"id":1}]\n[', 2, "the file ends before its list does"),
        ('[{"id":1},\n', 2, "the file ends before its list does"),
        ('{"id":1}\n{"id":\n2 3}', 3, "Expecting ',' delimiter"),
        ('{"id":1}\n{"id":"2', 2, "Unterminated string"),
        ('{"id":1}\n{"a":{"id":1,"id":2}}', 2, "the key 'id' appears twice"),
    ],
)
def test_malformed_json_is_refused_by_line(content, line, cause, save, any_block_size):
    path = save("a.json", content)
    with pytest.raises(InputError) as refusal:
        values(path)
    assert str(refusal.value).startswith(f"{path}, line {line}: ")
    assert cause in str(refusal.value)


@given(st.lists(st.sampled_from(["[", "]", ",", " ", '{"a":1}', "}", "12", '"b"']), max_size=7))
def test_a_list_is_accepted_exactly_when_the_standard_parser_accepts_it(tmp_path_factory, pieces):
    # With a comma after each bracket, the text can never be two lists in a row, which only our reader accepts.
    inner = "".join(pieces).replace("]", "],")
    path = tmp_path_factory.getbasetemp() / "generated.json"
    path.write_text(f"[{inner}]")
    try:
        expected = json.loads(path.read_text())
    except ValueError:
        with pytest.raises(InputError):
            values(path)
    else:
        assert values(path) == expected


def test_json_is_the_same_wherever_a_block_ends(save, any_block_size):
    records = [{"n": at * 1234.5e-7, "text": 'é"]\n😀' * at, "deep": [[True, None, -at]]} for at in range(40)]
    assert values(save("a.json", json.dumps(records, indent=1))) == records
    assert values(save("a.jsonl", "\n".join(json.dumps(each, ensure_ascii=False) for each in records))) == records


def test_the_limits_on_depth_and_on_a_records_size(save, monkeypatch):
    def nested(depth):
        return save("a.json", '{"a":' * depth + "1" + "}" * depth)

    assert len(values(nested(64))) == 1
    for depth in (65, 100_000):
        with pytest.raises(InputError, match="line 1: the JSON is nested past the limit of 64 levels"):
            values(nested(depth))

    monkeypatch.setattr(text, "_BLOCK_BYTES", 100)
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARS", 1000)
    assert len(values(save("a.json", json.dumps([{"a": "x" * 900}] * 50)))) == 50
    with pytest.raises(InputError, match="line 2: a record is over the limit of 1,000 characters"):
        values(save("a.json", "{}\n" + json.dumps({"a": "x" * 2000})))


@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
def test_the_limit_on_a_record_is_exact(block_bytes, save, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARS", 1000)
    assert len(values(save("a.json", json.dumps(["x" * 998] * 3)))) == 3
    with pytest.raises(InputError, match="over the limit of 1,000 characters"):
        values(save("a.json", json.dumps(["x" * 999] * 3)))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: {"model": "m", "flags": [1, 2], "options": {"seed": 1}, "results": rows, "done": True},
        lambda rows: {row["id"]: {"text": row["text"]} for row in rows},
    ],
)
def test_a_wrapper_may_be_longer_than_a_record(wrap, save, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARS", 1000)
    rows = [{"id": str(at), "text": "x" * 100} for at in range(50)]
    content = json.dumps(wrap(rows), indent=1)
    assert list(read_records(save("a.json", content), ["id", "text"])) == rows
    for broken in (content[:-1], content + "{}"):
        with pytest.raises(InputError, match="not valid JSON"):
            texts(save("a.json", broken))


def test_parquet_has_the_limit_too(tmp_path, monkeypatch):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": ["x" * 900] * 11 + ["x" * 1001], "image": [bytes(9000)] * 12}), path)
    monkeypatch.setattr(parquet, "MAX_RECORD_CHARS", 1000)
    with pytest.raises(InputError, match="row 12: without its media, a row is over the limit of 1,000 bytes"):
        list(parquet.parquet_records(path, without=["image"]))
    monkeypatch.setattr(parquet, "_MAX_GROUP_BYTES", 1500)
    with pytest.raises(InputError, match="the column 'text' is over the limit of 1,500 bytes in one row group"):
        list(parquet.parquet_records(path, without=["image"]))


def test_a_long_list_on_one_line_is_read_in_bounded_memory(save):
    path = save("a.json", json.dumps([{"text": "x" * 10_000}] * 4000))
    tracemalloc.start()
    try:
        count = sum(1 for _ in json_values(path))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 4000
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("content", "replies"),
    [
        ('id,text\n1, A\n2,"[""x"", ""y""]"\n', [" A", '["x", "y"]']),
        ("id, text\n1, A\n", ["A"]),
        ('id,text\n1, A\n2, "B, I think"\n', ["A", "B, I think"]),
    ],
)
def test_a_space_that_starts_a_cell_is_kept_unless_it_is_layout(content, replies, tmp_path):
    (tmp_path / "replies.csv").write_text(content)
    assert texts(tmp_path / "replies.csv") == replies
