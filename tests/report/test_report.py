"""report.html, in headless Chromium."""

import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from adapters import Looker
from benchmarks.letter_releases import write_blink, write_cvbench, write_erqa
from helpers import ALL, DATA, summary, write_lines
from PIL import Image
from scripted_runs import FRAMES, KINDS, Scripted, write_table

import embench
from embench.cli import main
from embench.media.pictures import encode
from embench.report.page import render_page
from embench.report.runs import read_runs
from embench.store.records import StoredPreview, StoredReply

pytestmark = pytest.mark.slow
HOSTILE = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'><!-- \ud800"
LONG = "😀 so " * 2000
# Alpha's replies that differ from the script's. Each has the outcome that its id names, under the careful protocol.
ALPHA = {
    "point_right": "<think>😀 (0.1, 0.2)?</think>**Answer:** [0.5, 0.5]",
    "reading_right": f"{LONG}Final Answer: 4.5 bar.\n{LONG}The dial ends at 10.\n{LONG}",
    "progress_right": "Time: 0s, Progress: 0%\nTime: 4s, Progress: 100%\nTime: 8s, Progress: 100%",
    "point_wrong": "(1.2, 0.5)",
    "point_unparsed": "(512, 240)",
    "choice_unparsed": HOSTILE,
}


def report(path, *runs):
    assert main(["report", *map(str, runs), "--out", str(path)]) == 0
    return path


def ids(page):
    return page.locator("section:visible .id").all_inner_texts()


def of_each_kind(*cases):
    return {f"{kind}_{case}" for kind in KINDS for case in cases}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs on every kind of answer. Beta has right and wrong swapped, and is wrong where alpha is unreadable."""
    folder = tmp_path_factory.mktemp("scripted")
    table = str(write_table(folder / "cases"))
    embench.run(table, Scripted(**ALPHA), folder / "alpha", name="alpha", fps=10)
    beta = Scripted({"right": "wrong", "wrong": "right", "unparsed": "wrong"})
    embench.run(table, beta, folder / "beta", name="beta")
    return folder


@pytest.fixture(scope="module")
def single(runs):
    return runs / "alpha/cases/report.html"


@pytest.fixture(scope="module")
def both(runs):
    return report(runs / "both.html", runs / "alpha", runs / "beta")


class Clumsy(Looker):
    """Sees well, but cannot tell where a line ends, and draws boxes ever worse."""

    boxes = 0

    def generate(self, text, images):
        if "bounding box" in text:
            self.boxes += 1
            x1, y1, x2, y2 = map(float, re.findall(r"[\d.]+", super().generate(text, images)))
            return f"({x1}, {y1}, {x2 - (x2 - x1) * self.boxes / 8:.4f}, {y2})"
        return "I cannot tell." if "line end" in text else super().generate(text, images)


@pytest.fixture(scope="module")
def many(releases, tmp_path_factory):
    """The demo's four benchmarks and three with several pictures or scopes, with a diagnosis and a hostile name."""
    folder = tmp_path_factory.mktemp("many")
    embench.run(ALL, Clumsy(), folder / "run", data=releases, name=HOSTILE[:-2])
    pictures = sorted(releases.glob("bear/pointing/images/*.png"))
    for name, write in (("erqa", write_erqa), ("cvbench", write_cvbench), ("blink", write_blink)):
        write(folder / name, pictures)
        embench.run(name, "echo", folder / "run", data=folder / name, name=HOSTILE[:-2])
    findings = [
        {"check": "blind", "verdict": "ok", "says": "It needs the pictures."},
        {"check": "format", "verdict": "problem", "says": HOSTILE[:-2], "lost": 0.12},
    ]
    (folder / "run/diagnosis.json").write_text(json.dumps({"sawbench": findings}))
    return report(folder / "all.html", folder / "run")


def test_the_headline_leads_and_categories_stand_apart_from_tasks(visit, many):
    section = visit(many, "#tab=bear").locator("section:visible")
    scores = summary(many.parent / "run/bear")["scores"]
    assert section.locator(".headline .figure").all_inner_texts() == [
        f"{scores[protocol]['overall']['score']:.3f}" for protocol in ("official", "careful")
    ]
    assert "official score, ↑ higher is better" in section.locator(".headline").inner_text()
    assert "these counts do not add up to it" in section.locator(".sum").first.inner_text()
    assert section.locator(".totals a").count() == 6 and section.locator(".tasks a").count() == 15
    assert "Intersection over union" in section.locator(".metrics").inner_text()

    weakest = ["gripper trajectory", "human hand trajectory", "object trajectory"]
    assert sorted(section.locator("tr:has(.weakest) a").all_inner_texts()) == weakest
    section.locator(".weakest-tasks a", has_text="object trajectory").click()
    assert ids(section.page) == ["object_trajectory/0", "object_trajectory/1"]


def test_a_total_names_its_parts_and_an_error_has_its_direction_and_the_ramp(visit, many):
    page = visit(many, "#tab=cvbench")
    section = page.locator("section:visible")
    assert "Here it is the mean of 2d, 3d." in section.locator(".lead").inner_text()
    assert "the mean of" in section.locator(".totals").first.inner_text()

    page.get_by_role("button", name="vpb").click()
    ramp = summary(many.parent / "run/vpb")["ramp"]["official"]["overall"]["mae"]
    headline = section.locator(".headline .official").inner_text()
    assert "mae, ↓ lower is better" in headline and f"the ramp {ramp:.2f}" in headline
    assert "is not a share of items" in headline
    assert section.locator("table.scores").first.locator("thead th").last.inner_text() == "ramp"


def test_outcomes_cover_every_item_and_add_up_to_the_score(visit, runs, single):
    page = visit(single)
    count = len(KINDS)
    careful = page.locator(".headline .careful")
    assert careful.locator(".tally a").all_inner_texts() == [
        f"{2 * count} right",
        f"{2 * count} wrong",
        f"{count} failed",
    ]
    right, scored = map(int, re.match(r"(\d+) right ÷ (\d+) scored", careful.locator(".sum").inner_text()).groups())
    assert right / scored == summary(runs / "alpha/cases")["scores"]["careful"]["overall"]["accuracy"]

    # A truncated right answer is right, and an unparsed one is wrong.
    for outcome, cases in (("right", ("right", "cut")), ("wrong", ("wrong", "unparsed")), ("failed", ("failed",))):
        careful.locator(f'a[data-outcome="{outcome}"]').click()
        assert set(ids(page)) == of_each_kind(*cases)
    assert page.locator(".answer .warning").all_inner_texts() == ["the server is away"] * count
    page.get_by_label("Outcome").select_option("")
    for reply, case in (("truncated", "cut"), ("unparsed", "unparsed")):
        page.get_by_label("Reply").select_option(reply)
        assert set(ids(page)) == of_each_kind(case) and page.locator(f".tag.{reply}").count() == count

    # VPB's rule gives an unreadable reply no value.
    page.locator('.headline .official a[data-outcome="left out"]').click()
    assert ids(page) == ["progress_unparsed"]


def test_part_marks_add_up_too(visit, tmp_path):
    table = write_table(tmp_path / "cases")
    embench.run(str(table), Scripted({"failed": "right"}, number_wrong="12.2"), tmp_path / "run", task="number")
    page = visit(tmp_path / "run/cases/report.html", "#outcome1=partly+right")
    assert ids(page) == ["number_wrong"]
    assert page.locator(".careful .tally a").all_inner_texts() == ["3 right", "1 partly right", "1 wrong"]
    assert page.locator(".careful .sum").inner_text() == "Counting part marks, 3.60 ÷ 5 scored = 0.720, the headline."


def test_items_sort_by_any_metric_and_those_without_a_value_go_last(visit, many, single):
    page = visit(many, "#tab=bear&task=bbox")
    for order, is_falling in (("metric:iou", False), ("worst", False), ("best", True)):
        page.locator("section:visible").get_by_label("Sort").select_option(order)
        values = re.findall(r", iou ([\d.]+)", page.locator("section:visible .items").inner_text())
        assert len(set(values)) == 6 and values == sorted(values, reverse=is_falling)
    visit(single, "#task=progress&sort=worst")
    assert ids(page)[:2] == ["progress_wrong", "progress_unparsed"] and ids(page)[-1] == "progress_failed"
    visit(single, "#sort=length")
    assert ids(page)[0] == "reading_right"


def test_a_comparison_shows_where_one_is_right_and_the_other_wrong(visit, both):
    page = visit(both)
    page.get_by_label("Runs differ").check()  # Not where both missed, each in its own way.
    assert set(ids(page)) == of_each_kind("right", "wrong")
    page.get_by_role("link", name="alpha right, beta wrong").click()
    assert set(ids(page)) == of_each_kind("right")
    page.get_by_label("Rule", exact=True).select_option("official")
    assert set(ids(page)) == of_each_kind("right") - set(ALPHA)

    page.get_by_role("link", name="Show all items").click()
    page.get_by_label("Outcome of alpha").select_option("wrong")
    page.get_by_label("Outcome of beta").select_option("right")
    assert set(ids(page)) == of_each_kind("wrong")
    for address, cases in (
        ("#reply=unparsed", ["unparsed"]),
        ("#reply=unparsed&by=2", []),
        ("#reply=truncated&outcome1=right&outcome2=right", ["cut"]),
        ("#outcome2=failed", ["failed"]),
    ):
        assert set(ids(visit(both, address))) == of_each_kind(*cases)
    assert {id.rpartition("_")[2] for id in ids(visit(both, "#sort=runs"))[: 2 * len(KINDS)]} == {"right", "wrong"}


def test_runs_on_other_data_are_not_merged_and_shuffled_options_keep_their_letters(visit, runs, tmp_path):
    (tmp_path / "question").mkdir()
    (tmp_path / "picture").mkdir()
    reworded = write_table(tmp_path / "question/cases", choice_wrong="and now?")
    repainted = write_table(tmp_path / "picture/cases", colour="red")
    embench.run(str(reworded), Scripted(), tmp_path / "a", name="reworded", task="choice", shuffle_options=1)
    embench.run(str(repainted), Scripted(), tmp_path / "b", name="repainted", task="choice")
    page = visit(report(tmp_path / "r.html", runs / "alpha", tmp_path / "a", tmp_path / "b"), "#item=choice_wrong")
    warning = page.locator(".other-data")
    assert "The runs' data differ" in warning.inner_text() and "whose data differ (choice)" in warning.inner_text()
    assert warning.bounding_box()["y"] < page.locator(".headline").first.bounding_box()["y"]
    assert [text.split(": ")[1] for text in page.locator(".question").all_inner_texts()] == [
        "what do you see?",
        "and now?",
        "what do you see?",
    ]
    assert [card.inner_text().count("Not in this run") for card in page.locator(".item").all()] == [2, 2, 2]

    visit(tmp_path / "r.html", "#item=choice_right")
    assert page.locator(".item").count() == 2
    plain, shuffled, _ = page.locator(".item").first.locator(".answer").all()
    own_order = shuffled.locator(".options li").all_inner_texts()
    assert plain.locator("b").inner_text() == "B. bowl" and plain.locator(".options").count() == 0
    assert shuffled.locator("b").inner_text() == own_order[1] != "B. bowl"


def test_the_address_holds_the_state_and_back_and_forward_follow_it(visit, many):
    page = visit(many)
    section = page.locator("section:visible")
    assert section.locator("h1").inner_text() == "Overview" and section.locator("tbody tr").count() == 7
    section.get_by_role("link", name="SAW-Bench").click()
    section.get_by_label("Task").select_option("memory")
    section.get_by_label("Sort").select_option("worst")
    section.get_by_label("Search").press_sequentially("memory/1")
    assert ids(page) == ["memory/1"]
    page.reload()
    assert ids(page) == ["memory/1"] and section.get_by_label("Sort").input_value() == "worst"

    page.go_back()  # The search is one step.
    assert len(ids(page)) == 2 and section.get_by_label("Search").input_value() == ""
    page.go_back()
    page.go_back()
    assert len(ids(page)) == 12 and section.get_by_label("Task").input_value() == ""
    page.go_forward()
    assert len(ids(page)) == 2 and section.get_by_label("Task").input_value() == "memory"

    section.get_by_role("link", name="memory/0").click()
    sent = "#" + page.url.partition("#")[2]
    page.get_by_role("button", name="bear").click()
    assert page.locator("nav [aria-current=true]").inner_text() == "bear" and len(ids(page)) == 27
    page.goto("about:blank")
    visit(many, sent)
    assert ids(page) == ["memory/0"] and page.locator("nav [aria-current=true]").inner_text() == "sawbench"
    assert section.locator(".item").bounding_box()["y"] < page.viewport_size["height"]
    assert len(ids(visit(many, "#tab=bear&task=gone&sort=metric:gone&outcome7=right&%ff"))) == 27
    assert "has no task=gone, sort=metric:gone, outcome7=right," in section.locator(".ignored").inner_text()
    assert not visit(many, "#tab=bear&task=bbox&protocol=official").locator("section:visible .ignored").is_visible()
    assert visit(many, "#tab=baer").locator(".unknown-tab").inner_text() == "This report has no benchmark baer."


def test_search_takes_words_and_phrases(visit, single):
    page = visit(single)
    for query, found in (
        ("BAR  answer 7", {"reading_wrong"}),
        ('"answer 7"', set()),
        ('"Final  Answer: 7" case', {"reading_wrong"}),
        ("“cannot tell” box", {"box_unparsed"}),
        ('number "is away', {"number_failed"}),
        ("(.*)", set()),
    ):
        page.get_by_label("Search").fill(query)
        assert set(ids(page)) == found, query


def test_a_disagreement_marks_what_each_protocol_read(visit, single, both):
    page = visit(single)
    page.get_by_label("Protocols disagree").check()
    assert {"point_right", "reading_right", "progress_right"} <= set(ids(page)) and "choice_right" not in ids(page)
    for file in (single, both):
        answer = visit(file, "#item=point_right").locator(".answer").first
        assert (answer.locator("mark").inner_text(), answer.locator("u").inner_text()) == ("0.5, 0.5", "(0.1, 0.2)")
        assert "The official rule read: [0.1, 0.2]" in answer.inner_text()
        assert page.locator(".picture .mark.official").count() == 1

        # Both spans lie in the middle of a reply that is too long to be shown whole.
        answer = visit(file, "#item=reading_right").locator(".answer").first
        assert "4.5 bar" in answer.locator("mark").inner_text() and answer.locator("u").inner_text() == "10"
        assert "characters left out" in answer.locator(".reply").inner_text()
        box, mark = answer.locator(".reply").bounding_box(), answer.locator("mark").bounding_box()
        assert box["y"] < mark["y"] < box["y"] + box["height"]

        # The official rule squeezes the reply's 8 seconds into the clip's 4.
        visit(file, "#item=progress_right")
        official, careful = (
            page.locator(f"polyline.{name}.run0").get_attribute("points") for name in ("official", "careful")
        )
        top = [
            min(float(point.split(",")[0]) for point in curve.split() if point.endswith(",10"))
            for curve in (official, careful)
        ]
        assert top[0] < 230 and top[1] == 390
        assert page.locator(".chart .tick").all_text_contents() == ["0 s", "1 s", "2 s", "3 s", "4 s"]
        assert page.locator("polyline.careful[stroke-dasharray]").count() == 0
    assert page.locator(".item .legend span").all_inner_texts()[1:4] == [
        "alpha, careful",
        "alpha, official",
        "beta, careful",
    ]


def test_points_off_the_picture_and_under_others_stay_visible(visit, both):
    for id, point in (("point_wrong", "(1.2, 0.5)"), ("point_unparsed", "(512, 240)")):
        page = visit(both, f"#item={id}")
        picture, arrow = page.locator(".picture").bounding_box(), page.locator(".off").bounding_box()
        assert picture["x"] + picture["width"] - 30 < arrow["x"] < picture["x"] + picture["width"]
        assert f"alpha: {point} lies off the picture." in page.locator("figcaption").inner_text()
    for id in ("point_cut", "points_cut", "box_cut", "progress_cut", "reading_cut", "number_cut"):
        drawing = visit(both, f"#item={id}").locator(".chart" if id[:3] in ("pro", "rea", "num") else ".picture")
        pixels = np.asarray(Image.open(io.BytesIO(drawing.screenshot())).convert("RGB"), int)
        for colour in ((0x2F, 0x6F, 0xED), (0xE2, 0x69, 0x0F)):
            assert (np.abs(pixels - colour).sum(axis=2) < 30).sum() > 20, (id, colour)


def greens(page):
    """Each frame's number, as its colour on the screen tells it."""
    strip = page.locator(".strip").first
    shot, corner = Image.open(io.BytesIO(strip.screenshot())), strip.bounding_box()
    boxes = strip.evaluate("strip => [...strip.children].map(frame => frame.getBoundingClientRect().toJSON())")
    return [
        shot.getpixel((box["x"] - corner["x"] + box["width"] / 2, box["y"] - corner["y"] + 10))[1] / 6 for box in boxes
    ]


def test_a_strip_shows_every_frame_with_its_time_in_the_order_shown(visit, runs, single, tmp_path):
    page = visit(single, "#item=progress_wrong")
    assert page.locator(".frame time").all_inner_texts() == [f"{at / 10:g} s" for at in range(FRAMES)]
    assert greens(page) == pytest.approx(range(FRAMES), abs=0.8)

    embench.run(str(runs / "cases"), "echo", tmp_path, task="progress", frame_order="reversed")
    visit(report(tmp_path / "r.html", tmp_path, runs / "alpha"), "#item=progress_right")
    assert page.locator(".strip").first.locator("time").all_inner_texts() == [
        f"{at / 2:g} s" for at in range(7, -1, -1)
    ]
    assert greens(page) == pytest.approx(range(35, -1, -5), abs=0.8)
    assert page.locator(".wide figcaption").all_inner_texts() == [
        "8 frames shown to echo, reversed",
        "40 frames shown to alpha",
    ]


def test_imported_predictions_get_the_frames_that_are_at_hand_and_the_same_scores(visit, tmp_path):
    table = write_table(tmp_path / "cases")
    file = write_lines(tmp_path / "replies.jsonl", [{"id": "progress_right", "text": ALPHA["progress_right"]}])
    with_clip = embench.score(table, file, tmp_path / "a", task="progress")
    page = visit(tmp_path / "a/cases/report.html", "#item=progress_right")
    assert greens(page) == pytest.approx(range(0, FRAMES, 5), abs=0.8)
    embench.run(str(table), "echo", tmp_path / "run", task="progress")
    visit(report(tmp_path / "r.html", tmp_path / "a", tmp_path / "run"), "#item=progress_right")
    assert page.locator(".wide figcaption").all_inner_texts() == ["8 frames shown to echo"]
    (table / "clip.mp4").write_bytes(b"")
    assert (
        embench.score(table, file, tmp_path / "b", task="progress")["cases"]["scores"] == with_clip["cases"]["scores"]
    )
    assert visit(tmp_path / "b/cases/report.html", "#item=progress_right").locator(".strip").count() == 0


def test_pictures_and_frames_enlarge_by_keyboard(visit, single):
    page = visit(single, "#item=box_wrong")
    small = page.locator(".picture").bounding_box()["width"]
    page.get_by_label("Enlarge the picture").press("Enter")
    assert page.locator("dialog .picture").bounding_box()["width"] > 1.5 * small
    assert page.locator("dialog rect.mark").is_visible()
    page.keyboard.press("Escape")
    page.wait_for_function("() => !history.state?.isEnlarged")  # Closing steps back, which would undo the next visit.
    assert not page.locator("dialog").is_visible()
    assert page.evaluate("document.activeElement.ariaLabel") == "Enlarge the picture"

    visit(single, "#item=progress_wrong").get_by_label("Enlarge the frame at 0 s").press("Enter")
    page.keyboard.press("Enter")
    assert "Frame 2 of 40, at 0.1 s" in page.locator("dialog").inner_text()
    assert page.locator("dialog .frame").bounding_box()["width"] > 500
    for key, frame in (("ArrowRight", 3), ("ArrowLeft", 2), ("ArrowLeft", 1), ("ArrowLeft", 40)):
        page.keyboard.press(key)
        assert f"Frame {frame} of 40" in page.locator("dialog").inner_text()


def test_back_closes_a_picture_and_then_returns_to_the_place_in_the_list(visit, single):
    page = visit(single, "#q=case")
    page.get_by_role("button", name="Show more").click()
    link = page.get_by_role("link", name="progress_wrong")
    link.scroll_into_view_if_needed()
    id, place = link.inner_text(), link.bounding_box()["y"]
    assert ids(page).index(id) >= 40
    link.click()

    page.get_by_label("Enlarge the frame at 0 s").click()
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")
    assert ids(page) == [id]
    page.get_by_label("Enlarge the frame at 0 s").click()
    with page.expect_navigation():  # Closing it otherwise leaves no step behind in the history.
        page.keyboard.press("Escape")
    page.go_back()
    page.locator(".item").nth(40).wait_for()
    assert link.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_each_pass_and_rotation_shows_its_own_reply(visit, runs, tmp_path):
    model = Scripted(point_right=["(0.5, 0.5)", "I cannot tell."])
    flags = {"task": ["choice", "point"], "samples": 2, "temperature": 1, "circular": True}
    embench.run(str(runs / "cases"), model, tmp_path, **flags)
    page = visit(tmp_path / "cases/report.html", "#item=point_right")
    deviation = summary(tmp_path / "cases")["samples"]["sd"]
    assert deviation > 0 and f"standard deviation is {deviation:.3f}" in page.locator(".passes").inner_text()
    assert page.locator(".answer > .tag").first.inner_text() == "partly right"
    assert page.locator(".variant .label").all_inner_texts() == ["pass 1", "pass 2"]
    assert page.locator(".variant .tag").all_inner_texts() == ["right", "wrong", "unparsed"]
    assert page.locator(".variant .reply").all_inner_texts() == ["(0.5, 0.5)", "I cannot tell."]

    visit(tmp_path / "cases/report.html", "#item=choice_right")
    assert page.locator(".variant .label").last.inner_text() == "pass 2, rotation 4"
    chosen = page.locator(".variant b").all_inner_texts()
    assert sorted(chosen) == sorted(2 * ["B. mug", "B. bowl", "B. spoon", "B. fork"])
    assert page.locator(".variant .tag.right").count() == 2
    # Four items are asked 8 times each. Two always get B, one C, and one no letter.
    assert page.locator(".letters .truth").all_inner_texts() == ["8", "8", "8", "8", "0"]
    assert page.locator(".letters .chosen").all_inner_texts() == ["0", "16", "8", "0", "8"]


def test_several_pictures_stand_in_order_under_the_names_that_the_question_uses(visit, many):
    card = visit(many, "#tab=erqa&q=%22[picture+2]%22").locator("section:visible .item").first
    named = re.findall(r"\[picture (\d+)\]", card.locator(".question").inner_text())
    assert card.locator("figcaption").all_inner_texts() == [f"Picture {number}" for number in named]


def test_options_that_the_model_saw_without_letters_have_none(visit, single):
    page = visit(single, "#item=phrase_right")
    assert page.locator(".options li").all_inner_texts() == ["“turned left”", "“turned right” ✓"]
    assert page.locator(".answer b").inner_text() == "turned right"


def test_a_diagnosis_comes_first_and_hostile_text_stays_text(visit, many, single):
    page = visit(many, "#tab=sawbench")
    first = page.locator("section:visible .panel").first
    assert first.locator("h2").inner_text() == f"Diagnosis of {HOSTILE[:-2]}"
    assert first.locator("li span").all_inner_texts() == ["problem", HOSTILE[:-2], "ok", "It needs the pictures."]
    assert page.locator(".findings").count() == 1 and page.evaluate("window.hacked") is None
    visit(single, "#q=WINDOW.hacked")
    assert HOSTILE[:-2] in page.locator(".reply").inner_text() and page.evaluate("window.hacked") is None


def test_every_tab_fits_a_narrow_window(visit, many, both):
    for file in (many, both):
        page = visit(file)
        page.set_viewport_size({"width": 380, "height": 800})
        for tab in page.locator("nav button").all():
            tab.press("Enter")
            assert page.evaluate("document.documentElement.scrollWidth") <= 380, tab.inner_text()


def test_runs_from_earlier_releases_open(visit, tmp_path):
    page = visit(report(tmp_path / "old.html", DATA / "format1/run", DATA / "format2/run"))
    for name, drawing in (
        ("vpb", "polyline.truth"),
        ("sawbench", ".frame"),
        ("measurebench", ".band"),
        ("bear", ".picture"),
    ):
        page.get_by_role("button", name=name, exact=True).click()
        section = page.locator("section:visible")
        assert section.locator(".item").first.locator(drawing).count() >= 1
        assert re.fullmatch(r"[\d.]+", section.locator(".figure").first.inner_text())


class Mute:
    """Gives replies from which nothing can be read, as the demo's small model does on VPB."""

    def generate(self, text, images):
        return "The robot is moving."


def test_every_tab_of_the_demos_report_opens_when_no_reply_can_be_read(visit, cli, tmp_path):
    assert cli("demo", "--model", f"python:{__file__}:Mute", "--out", tmp_path)[0] == 0
    page = visit(tmp_path / "report.html")
    for name, count in (("vpb", 4), ("sawbench", 12), ("measurebench", 12), ("bear", 27)):
        page.get_by_role("button", name=name, exact=True).click()
        assert page.locator("section:visible .item").count() == count
        assert page.locator("section:visible .tag.unparsed").count() == count


def test_4500_items_with_long_replies_and_busy_pictures_stay_under_50_mb(visit, releases, tmp_path):
    embench.run("bear", Looker(), tmp_path, data=releases, task="general_object_bbox")
    (run,) = read_runs([tmp_path])
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)).resize((400, 300))
    jpeg = base64.b64encode(encode(noise, "JPEG", quality=60)).decode()
    run.scores = [replace(run.scores[0], id=f"item-{at}-") for at in range(4500)]
    with run.folder:
        for score in run.scores:
            run.folder.previews.append(StoredPreview(key=score.id, jpeg=jpeg))
            shown = [{"as": "picture", "preview": score.id}]
            run.replies[score.id] = {"answer": StoredReply(id=score.id, text="<so> " * 3000, shown=shown)}
    (tmp_path / "large.html").write_text(render_page([run]))
    assert (tmp_path / "large.html").stat().st_size < 50_000_000
    page = visit(tmp_path / "large.html")
    assert page.locator("output").inner_text() == "4,500 of 4,500 items" and page.locator(".item").count() == 40
    assert all(text in page.locator("main").inner_text() for text in ("texts are cut", "Pictures are shrunk"))
    page.get_by_role("button", name="Show more").click()
    assert page.locator(".item").count() == 80
    page.get_by_label("Search").fill("item-4499-")
    assert page.locator(".item").count() == 1
