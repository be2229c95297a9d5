"""What is stored when a back end refuses or fails."""

from helpers import lines

import embench
from embench.types import Failure, Model, Reply


class Filtered(Model):
    """Refuses to describe any clip."""

    asked = 0

    def generate(self, requests):
        self.asked += len(requests)
        return [Reply(request.id, "", "refusal") for request in requests]


def test_a_refused_caption_is_a_miss_and_is_never_asked_for_again(releases, tmp_path):
    model = Filtered()
    for limit in (1, None, None):
        found = embench.run("sawbench", model, tmp_path, data=releases, baseline="socratic", limit=limit)["sawbench"]
        assert found["complete"] and found["scores"]["careful"]["overall"]["accuracy"] == 0
    assert model.asked == 4 and any("the captioner refused" in warning for warning in found["warnings"])


def test_a_stored_error_is_short_and_holds_no_key(releases, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "not-a-real-key")

    class Failing(Model):
        def generate(self, requests):
            return [Failure(request.id, "bad key not-a-real-key " * 1000) for request in requests]

    embench.run("sawbench", Failing(), tmp_path, data=releases, baseline="blind")
    (journal,) = (tmp_path / "sawbench/failures").iterdir()
    errors = {failure["error"] for failure in lines(journal)}
    assert [(len(error) < 2000, "not-a-real-key" in error) for error in errors] == [(True, False)]
