"""Writes the manual's reference pages from the code."""

from pathlib import Path

from docs.generate import api, commands, recipes, settings

FOLDER = Path(__file__).parent.parent / "reference"
NOTICE = "<!-- `make docs` writes this page from the code. Edit the code, not the page. -->"


def pages() -> dict[Path, str]:
    modules = {"api": api, "commands": commands, "recipes": recipes, "settings": settings}
    return {
        FOLDER / f"{name}.md": "\n\n".join([NOTICE, *filter(None, module.blocks())]) + "\n"
        for name, module in modules.items()
    }
