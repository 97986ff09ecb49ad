"""The pieces of Markdown that the pages share."""

from collections.abc import Iterable, Sequence


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    whole = [headings, ["---"] * len(headings), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in whole) if lines else ""


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code.strip()}\n```"
