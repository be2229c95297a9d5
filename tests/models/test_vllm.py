"""What `vllm:` decides before vLLM is needed. test_vllm_engine.py has the rest."""

import sys

import pytest

from embench.errors import InputError
from embench.models.vllm.model import rank_devices
from embench.support.launch import Place


@pytest.mark.parametrize(
    ("local_rank", "ranks", "per_engine", "visible", "devices"),
    [(0, 1, 4, 8, None), (5, 8, 1, 8, [5]), (1, 2, 4, 8, [4, 5, 6, 7]), (3, 4, 2, 2, None), (2, 1, 1, 4, [2])],
)
def test_each_rank_has_gpus_of_its_own(local_rank, ranks, per_engine, visible, devices):
    assert rank_devices(Place(local_rank=local_rank, local_size=ranks), per_engine, visible) == devices


def test_more_ranks_than_the_gpus_can_hold_are_refused():
    with pytest.raises(InputError, match="8 ranks with 2 GPUs each need 16, and this machine shows 8"):
        rank_devices(Place(local_size=8), per_engine=2, visible=8)


def test_without_vllm_the_extra_is_named(cli, releases, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    status, said = cli("run", "sawbench", "--data", releases, "--model", "vllm:some/model", "--out", tmp_path)
    assert status == 2 and "embench-eval[vllm]" in said
