"""Units of length and area, and conversions between them."""

import math

from embench.parsing.units import meaning

METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "yd": 0.9144}
SQUARE_METRES = {f"{symbol}2": size**2 for symbol, size in METRES.items()}
# A reply that gives its answer in two units rounds each.
_ROUNDING = 0.15


def symbol_of(unit: str | None) -> str | None:
    known = meaning(unit or "")
    return known.symbol if known else None


def converted(value: float, unit: str | None, wanted: str | None) -> float:
    """The value in the wanted unit, or unchanged unless both are lengths or both are areas."""
    source, target = symbol_of(unit), symbol_of(wanted)
    for sizes in (METRES, SQUARE_METRES):
        if source in sizes and target in sizes:
            # Rounding makes 2.3 m exactly 230 cm.
            return float(f"{value * sizes[source] / sizes[target]:.12g}")
    return value


def is_same_size(value: float, unit: str | None, other_value: float, other_unit: str | None) -> bool:
    """Whether two values say the same, as "4 feet" and "120 cm" do."""
    if not unit or not other_unit or symbol_of(unit) == symbol_of(other_unit):
        return value == other_value
    return math.isclose(converted(value, unit, other_unit), other_value, rel_tol=_ROUNDING)
