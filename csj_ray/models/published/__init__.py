"""Models that others have published: where they are found, and what they become here."""

from pathlib import Path

from csj_ray.models import ENCODER_FILE
from csj_ray.records import RESULTS_FILE

HUB = "hf:"  # leads the name of a model on the Hugging Face Hub
IMAGE, VIDEO, TEMPORAL = "image", "video", "temporal"  # their backbones' names


def is_published(source: object) -> bool:
    """Whether it names a model on the Hub, or a folder that holds one."""
    folder = Path(text := str(source)).expanduser()
    return text.startswith(HUB) or (
        (folder / "config.json").is_file()
        and not any((folder / ours).exists() for ours in (ENCODER_FILE, RESULTS_FILE))
    )
