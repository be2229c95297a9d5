"""Shortens long texts, and cuts a reply into pieces where the spans that were read begin and end.

The page gets pieces and no offsets, because JavaScript counts characters otherwise than Python does.
"""

import itertools
from collections.abc import Mapping, Sequence

# The piece's text, then the names of the spans that it lies in, or "gap" if it stands for what was left out.
Piece = list[str]


def _kept(length: int, spans: Sequence[Sequence[int]], longest: int) -> list[tuple[int, int]]:
    """The stretches to keep, which may overlap: the text's two ends, and the two ends of each span."""
    if length <= longest:
        return [(0, length)]
    places = [place for span in spans for place in span]
    reach = longest // (2 + 2 * len(places))
    return [(max(0, place - reach), min(length, place + reach)) for place in (0, *places, length)]


def pieces(text: str, spans: Mapping[str, Sequence[int]], longest: int) -> list[Piece]:
    """At most `longest` characters of the text. `spans` gives each [start, end] by its name."""
    spans = {name: [min(max(place, 0), len(text)) for place in span] for name, span in spans.items()}
    kept = _kept(len(text), list(spans.values()), longest)
    cuts = sorted({place for stretch in (*kept, *spans.values()) for place in stretch})
    found: list[Piece] = []
    for start, end in itertools.pairwise(cuts):
        names = [name for name, (low, high) in spans.items() if low <= start < high]
        if not any(low <= start < high for low, high in kept):
            found.append([f"\n[… {end - start:,} characters left out …]\n", "gap"])
        elif found and found[-1][1:] == names:
            found[-1][0] += text[start:end]
        else:
            found.append([text[start:end], *names])
    return found


def shortened(text: str, longest: int) -> str:
    """The text without its middle, since an answer is usually at the end."""
    return "".join(piece[0] for piece in pieces(text, {}, longest))
