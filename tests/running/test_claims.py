"""How ranks share out work: on a simulated clock, and as threads on real run folders."""

import heapq
import itertools
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ALL, texts

import embench
from embench.media.views import by_media
from embench.running import run as run_module
from embench.running.claims import Claims
from embench.running.sharing import in_claiming_order
from embench.support.launch import Place
from embench.types import Model, Reply


def simulate(folder, sizes, seconds, is_stream=False, warm_up=0):
    """Runs ranks that take these `seconds` for an item. Returns when the last ends, and the lots of each."""
    now = 0.0
    lots = [[] for _ in seconds]

    def rank(number):
        claims = Claims(folder, Place(number, len(seconds)), sizes, True, lambda: now)
        delay = warm_up
        while True:
            taken = []
            lot = claims.lot(is_stream)
            for group in lot if is_stream else list(lot):
                taken.append(group)
                for _ in range(sizes[group]):
                    yield seconds[number] + delay
                    delay = 0
                    claims.count_finished()
            if not taken:
                return claims.leave()
            claims.end_lot()
            lots[number].append(taken)

    events = [(0.0, number, rank(number)) for number in range(len(seconds))]
    while events:
        now, number, steps = heapq.heappop(events)
        if duration := next(steps, None):
            heapq.heappush(events, (now + duration, number, steps))
    assert sorted(group for own in lots for lot in own for group in lot) == list(range(len(sizes)))
    return now, lots


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("seconds", [(1, 4), (4, 1)])
def test_a_rank_four_times_slower_ends_within_a_tenth_of_the_ideal(seconds, is_stream, tmp_path_factory):
    for sizes in [[1] * count for count in range(24, 34)] + [[3] * count for count in range(10, 17)]:
        end, _ = simulate(tmp_path_factory.mktemp("claims"), sizes, seconds, is_stream)
        assert end <= 1.1 * sum(sizes) / 1.25, sizes


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [(1, 1), (1,) * 8, (1, 1, 1, 4), (20, 1)])
def test_uneven_groups_on_any_ranks_end_near_the_ideal_in_few_lists(seconds, tmp_path):
    draw = random.Random(0)
    groups = in_claiming_order([[None] * draw.choice([1, 1, 2, 3, 8]) for _ in range(200)], len(seconds))
    sizes = [len(group) for group in groups]
    end, lots = simulate(tmp_path, sizes, seconds)
    assert end <= 1.05 * sum(sizes) / sum(1 / each for each in seconds) and max(map(len, lots)) < 20


def test_a_warm_up_is_not_taken_for_slowness(tmp_path):
    end, _ = simulate(tmp_path, [1] * 50, (1, 1.5), warm_up=100)
    assert end <= 132


def test_an_engine_with_room_for_everything_leaves_the_others_their_share(tmp_path):
    first, second = (Claims(tmp_path, Place(rank, 2), [1] * 100, True) for rank in (0, 1))
    assert [len(list(claims.lot(is_stream=True))) for claims in (first, second)] == [50, 50]


def test_an_engine_is_kept_full_although_its_first_result_is_slow_to_come(tmp_path):
    now = 0.0
    early, late = (Claims(tmp_path, Place(rank, 2), [1] * 400, True, lambda: now) for rank in (0, 1))
    lots = [claims.lot(is_stream=True) for claims in (early, late)]
    assert [len(list(itertools.islice(lot, 40))) for lot in lots] == [40, 40]
    now = 10.0
    early.count_finished(40)
    late.count_finished(1)
    assert next(lots[1], None) is not None


class Engine(Model):
    """Answers a group at a time. On rank 1 it is stuck at its first group until `free` is set."""

    streams = True

    def __init__(self, free):
        self.free = free
        self.asked = []
        self.given_lists = 0

    def generate(self, requests):
        self.given_lists += isinstance(requests, list)
        for group in by_media(requests):
            assert self.free.wait(60)
            self.asked += [request.id for request in group]
            yield from (Reply(request.id, "A") for request in group)


@pytest.fixture
def run_ranks(releases, tmp_path, monkeypatch):
    """Runs each model as a rank, in a thread of its own."""
    own = threading.local()
    monkeypatch.setattr(run_module, "_place", lambda *_: own.place)
    monkeypatch.setattr("embench.running.plan.get_model", lambda model, _: ("engine", model))

    def run_ranks(benchmarks, models, **flags):
        def rank(number):
            own.place = Place(number, len(models))
            return embench.run(benchmarks, models[number], tmp_path, data=releases, frames=1, **flags)

        with ThreadPoolExecutor(len(models)) as pool:
            return list(pool.map(rank, range(len(models))))

    return run_ranks


@pytest.mark.slow
def test_a_free_rank_goes_on_to_later_benchmarks_while_another_is_stuck(run_ranks, tmp_path):
    at_once, at_last = threading.Event(), threading.Event()
    at_once.set()

    class Fast(Engine):
        def generate(self, requests):
            for reply in super().generate(requests):
                if "nonexpert" in reply.id:  # VPB is the last benchmark.
                    at_last.set()
                yield reply

    fast, stuck = Fast(at_once), Engine(at_last)
    first, second = run_ranks(ALL, [fast, stuck])
    assert first == second and all(summary["complete"] for summary in first.values())
    stored = [id for name in ALL.split(",") for id in texts(tmp_path / name)]
    assert Counter(fast.asked + stuck.asked) == Counter(stored) and 0 < len(stuck.asked) < 10
    assert fast.given_lists == stuck.given_lists == 0


def test_ranks_write_each_caption_once_and_then_answer_from_it(run_ranks, tmp_path):
    free = threading.Event()
    free.set()
    engines = [Engine(free), Engine(free)]
    first, _ = run_ranks("sawbench", engines, baseline="socratic")
    asked = engines[0].asked + engines[1].asked
    assert first["sawbench"]["complete"] and all(engine.asked for engine in engines)
    assert len(asked) == len(set(asked)) == 4 + len(texts(tmp_path / "sawbench"))
