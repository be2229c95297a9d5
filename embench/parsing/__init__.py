"""Reads what a model meant: letters, points, boxes and curves. A reply that commits to nothing gives None."""

from embench.parsing.choice import parse_choice
from embench.parsing.geometry import parse_box, parse_point

__all__ = ["parse_box", "parse_choice", "parse_point"]
