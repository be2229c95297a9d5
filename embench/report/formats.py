"""A table in each output format. Whatever a cell holds stays text: no markup, escape code or formula takes effect."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

# Control characters, line breaks, overrides of text direction, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}

_MARKDOWN_STYLES = {"bold": "**", "italic": "_"}
# The spaces between columns in a terminal.
_GAP = 2


@dataclass
class Table:
    """The first `labels` columns are text, and the rest figures.

    `styles` makes a cell's first word "bold" or "italic", in Markdown and in the terminal. Its keys are (row, column).
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=list)
    labels: int = 1
    styles: dict[tuple[int, int], str] = field(default_factory=dict)

    def width(self) -> int:
        """The characters that it takes in a terminal."""
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        return sum(widths) + _GAP * (len(widths) - 1)


def printable(text: object) -> str:
    """One line that is safe in a terminal."""

    def harmless(match: re.Match[str]) -> str:
        return " " if match[0].isspace() else ascii(match[0]).strip("'")

    return _UNSAFE.sub(harmless, str(text))


def markdown_text(text: str) -> str:
    escaped = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore within a word, and a bracket that starts a number, mean nothing in Markdown.
    return re.sub(r"[\\`*|~$!#]|(?<![^\W_])_|_(?![^\W_])|\[(?![-+\d])|(?<=\])[(\[:]|:(?=//)", r"\\\g<0>", escaped)


def markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    rows = [list(map(markdown_text, row)) for row in table.rows]
    for (row, column), style in table.styles.items():
        word, space, rest = rows[row][column].partition(" ")
        rows[row][column] = _MARKDOWN_STYLES[style] + word + _MARKDOWN_STYLES[style] + space + rest
    header = line(list(map(markdown_text, table.header)))
    rule = "|" + "".join("---|" if at < table.labels else "--:|" for at in range(len(table.header)))
    notes = [f"- {markdown_text(note)}" for note in table.notes]
    lines = [f"## {markdown_text(table.title)}", "", header, rule, *map(line, rows), "", *notes]
    return "\n".join(lines).rstrip() + "\n"


def latex_text(text: str) -> str:
    return re.sub(r"[\\~^<>|\[\]*&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), printable(text))


def latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    body = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, table.rows),
        r"\hline",
    ]
    caption = latex_text(" ".join(f"{part.rstrip('.')}." for part in (table.title, *table.notes)))
    return "\n".join(
        [r"\begin{table}", r"\centering", *body, r"\end{tabular}", rf"\caption{{{caption}}}", r"\end{table}", ""]
    )


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = printable(value)
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([map(cell, row) for row in rows])
    return buffer.getvalue()


def show(table: Table) -> None:
    """Prints a table to the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=box.SIMPLE_HEAD, padding=(0, 0, 0, _GAP - 1), pad_edge=False, show_edge=False)
    for at, name in enumerate(table.header):
        grid.add_column(Text(printable(name)), justify="left" if at < table.labels else "right", overflow="fold")
    rows = [[Text(printable(cell)) for cell in row] for row in table.rows]
    for (row, column), style in table.styles.items():
        rows[row][column].highlight_regex(r"^\S+", style)
    for cells in rows:
        grid.add_row(*cells)
    console = Console(width=None if sys.stdout.isatty() else 400)
    console.print()
    if table.title:
        console.print(Text(printable(table.title), "bold"), soft_wrap=True)
    console.print(grid)
    for note in table.notes:
        console.print(Text(printable(note)), soft_wrap=True)
