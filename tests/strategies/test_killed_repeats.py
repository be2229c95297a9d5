"""A run with several requests an item is killed in the middle of an item, and carries on."""

import subprocess
import time

import pytest
from helpers import EMBENCH, replies, summary

ADAPTER = """
import time
from pathlib import Path

HERE = Path(__file__).parent


class Stalls:
    def generate(self, text, images, temperature, seed):
        answered = HERE / "answered"
        if (HERE / "stall").exists() and len(answered.read_text().split()) == 7:
            time.sleep(120)
        with answered.open("a") as file:
            file.write(f"{seed}\\n")
        return "ABCD"[seed % 4]
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--samples", "3"], ["--circular"]])
def test_a_killed_run_asks_each_request_once(flags, cli, releases, tmp_path):
    (tmp_path / "stalls.py").write_text(ADAPTER)
    (tmp_path / "answered").touch()
    (tmp_path / "stall").touch()
    command = ["run", "sawbench", "--data", str(releases), "--model", f"python:{tmp_path}/stalls.py:Stalls"]
    command += ["--frames", "2", "--temperature", "1", *flags, "--out"]
    folder = tmp_path / "killed/sawbench"
    with subprocess.Popen([*EMBENCH, *command, folder.parent], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(replies(folder)) < 7:
            time.sleep(0.02)
        process.kill()
    assert len(replies(folder)) == 7 and not (folder / "summary.json").exists()

    (tmp_path / "stall").unlink()
    assert cli(*command, folder.parent)[0] == 0
    seeds = (tmp_path / "answered").read_text().split()
    assert len(seeds) == len(set(seeds)) == len(replies(folder)) == summary(folder)["replies"]["total"]
    assert cli(*command, tmp_path / "whole")[0] == 0
    assert summary(tmp_path / "whole/sawbench") == summary(folder)
