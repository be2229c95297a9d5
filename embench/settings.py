"""A run's settings with every default filled in, as run.json stores them."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Settings:
    """All that can change a reply. A run folder refuses a change in any of it."""

    model: str
    identity: dict[str, Any] = field(default_factory=dict)
    prompt: str = "direct"
    # The digest of the prompt's template, and whether the user gave it.
    template: str | None = None
    own_template: bool = False
    frames: int | None = None
    fps: float | None = None
    frames_as: str | None = None
    max_pixels: int | None = None
    max_new_tokens: int | None = None
    coordinates: str = "unit"
    axis_order: str = "xy"
    baseline: str | None = None
    captioner: str | None = None
    shuffle_options: int | None = None


@dataclass(frozen=True)
class Scoring:
    """How stored replies are read. It can change without new inference."""

    coordinates: str = "unit"
    axis_order: str = "xy"
    # For replies with no record of the size shown: the model rounded each side to a multiple of this.
    multiple: int = 1
    judge: str | None = None
    judge_all: bool = False
    eval_points: str = "1"
    success_threshold: float = 90.0
    clip_range: list[float] | None = None
    interpolate: bool = True
