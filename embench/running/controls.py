"""Settles `--baseline ramp`, `--frame-order` and `--method` for one benchmark, so that none is ignored in silence."""

import logging
from dataclasses import fields, replace

from embench.config import Asking, Options, Settings
from embench.config.flags import flag_name
from embench.errors import InputError, listing
from embench.running.selection import Selection
from embench.types import Clip

log = logging.getLogger("embench")

# Enough for a line such as "Frame 12: 40%", even with a short description of the frame in it.
_TOKENS_PER_FRAME = 32
# Besides the flags of `Asking`, these concern only a model.
_MODEL_FLAGS = ("prompt_file", "dtype", "model_arg")


def for_ramp(options: Options, selection: Selection) -> Options:
    """The options without those that the ramp has no use for. Under any other baseline they are unchanged."""
    if options.baseline != "ramp":
        return options
    name = selection.benchmark.name
    others = sum(item.kind != "progress" for item in selection.items)
    if others == len(selection.items):
        raise InputError(f"--baseline ramp predicts progress, and {name} has no progress items among those chosen")
    if others:
        log.warning("%s: the ramp answers only progress items, so the other %d count as unanswered", name, others)

    defaults = Options(baseline="ramp")
    flags = [each.name for each in fields(Asking)] + list(_MODEL_FLAGS)
    unused = [flag for flag in flags if getattr(options, flag) != getattr(defaults, flag)]
    if unused:
        log.warning("The ramp asks no model, so these have no effect: %s", listing(map(flag_name, unused)))
    reset = {flag: getattr(defaults, flag) for flag in unused}
    return replace(options, **reset, given=options.given - set(unused))


def _with_frame_order(settings: Settings, selection: Selection) -> Settings:
    has_clips = any(isinstance(part, Clip) for item in selection.items for part in item.media)
    if settings.frame_order and (settings.baseline == "blind" or not has_clips):
        log.warning("%s: this run shows no clip, so --frame-order has no effect", selection.benchmark.name)
        return replace(settings, frame_order=None)
    if settings.frame_order and settings.frames == 1:
        raise InputError("--frame-order needs more than one frame of each clip; raise --frames")
    return settings


def _with_method(settings: Settings, selection: Selection, ways: tuple[str, ...]) -> Settings:
    if settings.method != "frames":
        return settings
    if not any(item.kind == "progress" for item in selection.items):
        log.warning("%s: this run has no progress item, so --method frames has no effect", selection.benchmark.name)
        return replace(settings, method="curve")
    if not settings.max_new_tokens:
        settings = replace(settings, tokens_per_frame=_TOKENS_PER_FRAME)
    if settings.baseline:
        return settings
    if settings.frames_as not in (None, "images"):
        raise InputError(f"--method frames shows each frame as a picture; leave out --frames-as {settings.frames_as}")
    if "images" not in ways:
        raise InputError(f"--method frames shows each frame as a picture, and {settings.model} cannot take them so")
    return replace(settings, frames_as="images")


def with_controls(settings: Settings, selection: Selection, ways: tuple[str, ...]) -> Settings:
    """The settings, with `frame_order` and `method` as they apply to these items.

    Args:
        settings: The user's settings, before any default is filled in.
        selection: The run's items.
        ways: The ways in which the model can be shown a clip.
    """
    return _with_method(_with_frame_order(settings, selection), selection, ways)
