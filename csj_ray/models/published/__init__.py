"""Models that others have published: where they are found, and what they become here."""

from pathlib import Path

HUB = "hf:"  # leads the name of a model on the Hugging Face Hub
IMAGE, VIDEO, TEMPORAL = "image", "video", "temporal"  # their backbones' names


def is_published(source: object) -> bool:
    """Whether it names a model on the Hub, or a folder that holds one."""
    text = str(source)
    return text.startswith(HUB) or Path(text, "config.json").expanduser().is_file()
