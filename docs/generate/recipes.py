"""The page of shipped recipes, from their descriptions."""

from collections.abc import Iterator

from csj_ray.config.recipe import shipped_recipes
from docs.generate.markdown import table


def blocks() -> Iterator[str]:
    yield "# Shipped recipes"
    yield (
        "`csj run NAME` runs one of these, and `csj run NAME --dry-run` shows its nodes.\n"
        "[Recipes](../recipes.md) says which data each needs, and how to write your own."
    )
    rows = [(f"`{name}`", description) for name, description in shipped_recipes().items()]
    yield table(("Recipe", "What it runs"), rows)
