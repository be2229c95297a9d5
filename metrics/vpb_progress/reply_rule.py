"""The step from a model's reply to the curve that each protocol scores."""

from collections.abc import Mapping, Sequence

from embench.parsing.curve import KeyPoints, official_curve

# `frames`, and the `progress` at each, as `score_record` takes them. Both are empty if the reply cannot be read.
Prediction = dict[str, list[float]]


def official_prediction(reply: str, input_frames: Sequence[float]) -> Prediction:
    """The key points that VPB's own pattern finds, stretched over the frames that the model was given."""
    progress = official_curve(reply, input_frames)
    return {"frames": list(input_frames) if progress else [], "progress": progress}


def frame_prediction(values: Mapping[int, float], input_frames: Sequence[float]) -> Prediction:
    """Values by their frames' places among the input frames, each at its own frame. Nothing is stretched."""
    return {"frames": [input_frames[place] for place in values], "progress": list(values.values())}


def careful_prediction(key_points: KeyPoints, fps: float) -> Prediction:
    """Key points at their stated times, for labels that have this frame rate."""
    return {
        "frames": [seconds * fps for seconds, _ in key_points],
        "progress": [percent for _, percent in key_points],
    }
