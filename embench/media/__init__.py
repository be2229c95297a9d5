"""Frames and pictures, as a person would see them."""

from embench.media.video import Frames, sample_frames

__all__ = ["Frames", "sample_frames"]
