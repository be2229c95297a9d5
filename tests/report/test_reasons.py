"""The report says how each answer was read."""

import pytest

import embench

pytestmark = pytest.mark.slow


class Remarks:
    def generate(self, text, images):
        return "<think>(0.1, 0.2)?</think>😀 **Answer:** [0.5, 0.25]\nThe lid is at (0.9, 0.9)."


def test_an_item_shows_the_deciding_words_and_what_the_official_rule_read(visit, releases, tmp_path):
    embench.run("bear", Remarks(), tmp_path, data=releases, task="general_object_pointing")
    answer = visit(tmp_path / "bear/report.html").locator(".answer").first
    assert answer.locator("mark").inner_text() == "0.5, 0.25"
    assert "Read because the reply marks it as its answer" in answer.inner_text()
    assert "The official rule read: [0." in answer.inner_text()
