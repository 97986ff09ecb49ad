"""The Hub's progress bars, which it would draw even for a model that it has in its cache."""

from typing import Any

from huggingface_hub.utils.tqdm import tqdm


class BytesBar(tqdm):
    """Drawn only while there are bytes to download."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False})  # type: ignore[no-untyped-call]

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        return bool(self.unit == "B" and self.total and super().display(msg, pos))
