"""A table for a paper. It needs no package, and is cut into parts that fit a page."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from csj_ray.reporting.scores import Cell, Table

# In points: one of a paper's two columns, the narrowest usual page, a digit, and a column's gap.
COLUMN, PAGE, CHARACTER, PADDING = 228, 345, 4.3, 8
LONGEST = 26  # characters of a label or a setting, past which it wraps
HEADING = 14  # and of a word in a heading
MOST_LINES = 32  # of a part
MOST_FLOATS = 10  # that are left waiting for a page; LaTeX can hold only so many

_GREEK = {
    letter: rf"$\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # they would extend a \\
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
    | _GREEK
)
_TITLES = {"top1": "Top-1", "top5": "Top-5", "knn": "k-NN", "monitor/recall@1": "Monitor R@1"}

Column = tuple[str, list[tuple[str, str]], float]  # heading, each row's two lines, and width


def as_latex(table: Table, warnings: Sequence[str], name: str, source: str) -> str:
    """`name` makes its label. The source stands in a comment, out of the reader's way."""
    marks, notes = _marks(table)
    columns = list(_columns(table, marks))
    labels = [label for label, _ in table.rows]
    left = _width(labels, "") - PADDING  # there is no gap at the edges
    title = re.sub(r"^Table \d+: (.)", lambda found: found[1].upper(), table.title).rstrip(".")
    caption = " ".join(
        [_text(f"{title}. {table.verdict}"), *(rf"\textbf{{{_text(w)}}}" for w in warnings)]
    )
    parts = [
        (rows, block) for block in _blocks(columns, PAGE - left) for rows in _pages(table, block)
    ]
    lines = [f"% {' '.join(source.split())}"]
    for number, (rows, block) in enumerate(parts):
        kind = "table*" if left + sum(width for *_, width in block) > COLUMN else "table"
        label = re.sub(r"[^A-Za-z0-9]+", "-", name) + f"-{number + 1}" * bool(number)
        is_last = number + 1 == len(parts)
        lines += [
            rf"\begin{{{kind}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{PADDING // 2}pt}}",
            rf"\caption{{{caption}{f' Part {number + 1} of {len(parts)}.' * (len(parts) > 1)}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip",
            *_tabular(labels, rows, block),
            *([rf"\par\smallskip\parbox{{\linewidth}}{{{notes}}}"] * (is_last and bool(notes))),
            rf"\end{{{kind}}}",
            *([r"\clearpage"] * ((number + 1) % MOST_FLOATS == 0)),
        ]
    return "\n".join(lines) + "\n"


def _marks(table: Table) -> tuple[dict[str, str], str]:
    """Remarks would make the columns too wide, so they become notes. A lone one needs no mark."""
    cells = [cell for _, row in table.rows for cell in row if cell.nodes and cell.values]
    remarks = list(dict.fromkeys(", ".join(cell.footing) for cell in cells))
    if len(remarks) == 1:
        marks, notes = {}, [f"Each score: {_text(remarks[0])}."] * bool(remarks[0])
    else:
        marks = {text: f"$^{{{_letters(n)}}}$" for n, text in enumerate(filter(None, remarks))}
        notes = [f"{mark}{_text(text)}." for text, mark in marks.items()]
    return marks, " ".join([*notes, *map(_text, table.notes)])


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)


def _columns(table: Table, marks: dict[str, str]) -> Iterator[list[Column]]:
    """Ours, with the published figures that stay beside it."""
    for index, (title, is_compared) in enumerate(zip(table.columns, table.compared, strict=True)):
        title = _TITLES.get(title) or re.sub(r"^(recall|f1)@", lambda f: f[0].title(), title)
        cells = [row[index] for _, row in table.rows]
        heading = title + " (ours)" * is_compared
        # An interval is in a smaller type.
        shown = [each for cell in cells for each in (cell.text + " ", cell.bounds[2:])]
        ours = [(_score(cell, marks), _text(cell.bounds)) for cell in cells]
        group = [(heading, ours, _width(shown, heading))]
        if is_compared:
            theirs = ["" if cell.paper is None else str(cell.paper) for cell in cells]
            heading = f"{title} (published)"
            group.append((heading, [(each, "") for each in theirs], _width(theirs, heading)))
        yield group


def _score(cell: Cell, marks: dict[str, str]) -> str:
    if cell.words:
        return _wrapped(cell.words, LONGEST, "raggedleft")
    mark = marks.get(", ".join(cell.footing), "") if cell.nodes else ""
    return re.sub("^-", "$-$", _text(cell.text)) + mark


def _width(texts: Sequence[str], heading: str) -> float:
    """The heading wraps between its words."""
    lengths = [min(_length(word), HEADING) for word in heading.split()]
    lengths += (min(_length(text), LONGEST) for text in texts)
    return max(lengths, default=0) * CHARACTER + PADDING


def _length(text: str) -> float:
    """In digits. Capitals are half as wide again."""
    return len(text) + sum(letter.isupper() or letter in "mw+=@%" for letter in text) / 2


def _blocks(groups: list[list[Column]], room: float) -> Iterator[list[Column]]:
    block: list[Column] = []
    for group in groups:
        if block and sum(width for *_, width in [*block, *group]) > room:
            yield block
            block = []
        block += group
    yield block


def _pages(table: Table, block: list[Column]) -> Iterator[list[int]]:
    """The rows of each part. One with nothing in these columns is left to the other parts."""
    rows, lines = list[int](), 0
    for index, (label, cells) in enumerate(table.rows):
        shown = [column[index] for _, column, _ in block]
        if any(first for first, _ in shown) or not any(c.text or c.paper for c in cells):
            longest = max([len(label), *(len(cell.words) for cell in cells)])
            height = 1 + longest // (LONGEST - 4) + any(second for _, second in shown)
            if rows and lines + height > MOST_LINES:
                yield rows
                rows, lines = [], 0
            rows.append(index)
            lines += height
    yield rows


def _tabular(labels: list[str], rows: list[int], block: list[Column]) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{@{{}}l{'r' * len(block)}@{{}}}}"
    yield r"\hline"
    headings = (
        _wrapped(heading, round((width - PADDING) / CHARACTER, 1), "raggedleft", "b")
        for heading, _, width in block
    )
    yield " & ".join(["", *headings]) + r" \\"
    yield r"\hline"
    for row in rows:
        cells = (_stacked(*column[row]) for _, column, _ in block)
        yield " & ".join([_wrapped(labels[row], LONGEST, "raggedright"), *cells]) + r" \\"
    yield r"\hline"
    yield r"\end{tabular}"


def _stacked(score: str, interval: str) -> str:
    both = (
        rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{score}\\[-2pt]\scriptsize {interval}\end{{tabular}}"
    )
    return both if interval else score


def _wrapped(text: str, most: float, ragged: str, anchor: str = "t") -> str:
    if _length(text) <= most:
        return _text(text)
    pieces = re.findall(r"[^,=/_.+\s]{1,12}[,=/_.+]*\s*|[,=/_.+\s]+", text)  # names have no spaces
    inside = "".join(_text(p) + (" " if p[-1].isspace() else r"\allowbreak{}") for p in pieces)
    inside = _text(text) if max(map(_length, text.split()), default=0) <= most else inside
    return rf"\parbox[{anchor}]{{{most * CHARACTER:g}pt}}{{\{ragged}\strut {inside}\strut}}"


def _text(text: str) -> str:
    opened = re.sub(r"(?<!\S)'", "`", " ".join(text.split()))  # an opening quote
    return opened.translate(_ESCAPES)
