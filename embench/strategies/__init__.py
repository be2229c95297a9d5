"""How an item is asked: in one request or in several, and how its replies then make one score."""

from embench.config import Settings
from embench.strategies.base import Strategy
from embench.strategies.repeated import Repeated
from embench.strategies.shuffled import Shuffled


def with_shuffling(strategy: Strategy, settings: Settings) -> Strategy:
    """A benchmark's strategy, on shuffled options if the run asks for that."""
    if settings.shuffle_options is None:
        return strategy
    return Shuffled(strategy, settings.shuffle_options)


def with_repeats(strategy: Strategy, settings: Settings) -> Strategy:
    """A benchmark's strategy in all the run's passes and rotations. Options are shuffled before they are rotated."""
    is_sampled = settings.temperature is not None or settings.seed is not None
    if settings.samples > 1 or settings.circular or is_sampled:
        strategy = Repeated(strategy, settings)
    return with_shuffling(strategy, settings)
