"""Puts a report's files in a folder, in place of those of an earlier report and no others."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from csj_ray.errors import UserError
from csj_ray.storage import Location

PAGE, LEFT_OUT = "report.html", "left_out.csv"


def replace_report(folder: Location, texts: Mapping[str, str], force: bool = False) -> None:
    earlier = _files_of_report(folder)
    for path in texts.keys() - earlier:
        if not force and (folder / path).exists():
            raise UserError(
                f"{folder / path} exists, and is no part of an earlier report; choose another "
                "folder, or add --force to replace it."
            )
    for path in earlier - texts.keys():
        (folder / path).delete()
    for path in sorted(texts, key=lambda path: path != PAGE):  # it names the others, so it is first
        # A file's name may hold bytes that are no text.
        (folder / path).write_bytes(texts[path].encode(errors="backslashreplace"))


def _files_of_report(folder: Location) -> set[str]:
    """A page links to each of its tables."""
    page = folder / PAGE
    text = page.read_bytes().decode(errors="replace") if page.exists() else ""
    if "csj-ray report</title>" not in text:
        return set()
    tables = re.findall(r'<a href="(\w+|tables/[^"/]*)\.md">', text)
    paths = [path for path in map(unquote, tables) if path.count("/") < 2]
    return {PAGE, LEFT_OUT} | {f"{p}.{end}" for p in paths for end in ("md", "csv", "tex", "svg")}
