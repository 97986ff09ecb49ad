"""Finds a published model's files, on the Hub or in a folder, and reads them."""

import errno
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from csj_ray.errors import UserError
from csj_ray.models.published import HUB
from csj_ray.models.published.library import require

WEIGHTS, SHARDS = "model.safetensors", "model.safetensors.index.json"
PROCESSORS = ("video_preprocessor_config.json", "preprocessor_config.json")
_PATTERNS = ("config.json", *PROCESSORS, WEIGHTS, SHARDS, "model-*-of-*.safetensors")


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    name: str  # on the Hub, or of the folder
    revision: str  # its commit, or a hash of the files

    @staticmethod
    def of(source: str) -> ModelFiles:
        if source.startswith(HUB):
            name, _, revision = source.removeprefix(HUB).partition("@")
            folder = _download(name, revision or None)
            return ModelFiles(folder, name, folder.name)
        folder, digest = Path(source).expanduser().resolve(), hashlib.sha256()
        for file in sorted(file for pattern in _PATTERNS for file in folder.glob(pattern)):
            with file.open("rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
        return ModelFiles(folder, folder.name, digest.hexdigest()[:40])

    def settings(self, *names: str) -> dict[str, Any]:
        """The first of these JSON files that it has."""
        for file in (self.folder / name for name in names):
            if file.exists():
                try:
                    return dict(json.loads(file.read_bytes()))
                except (ValueError, TypeError) as error:
                    raise UserError(f"Cannot read {file}: {error}.") from error
        raise UserError(f"The model {self.name} has no {names[-1]}; add it, or choose another.")

    def tensors(self) -> dict[str, Tensor]:
        names = [WEIGHTS]
        if (self.folder / SHARDS).exists():
            names = sorted(set(self.settings(SHARDS)["weight_map"].values()))
        for name in names:
            if not (self.folder / name).exists():
                raise UserError(
                    f"The model {self.name} has no {name}, and other formats can run code; save "
                    "it as safetensors, or choose another."
                )
        try:
            return {k: v for name in names for k, v in load_file(self.folder / name).items()}
        except SafetensorError as error:
            raise UserError(
                f"The weights in {self.folder} are damaged ({error}); download them again."
            ) from error


def _download(name: str, revision: str | None) -> Path:
    """Without a network, the Hub's own cache serves."""
    require("huggingface_hub")
    from huggingface_hub import errors, snapshot_download

    from csj_ray.models.published.bars import BytesBar

    try:
        options: dict[str, Any] = {"allow_patterns": list(_PATTERNS), "tqdm_class": BytesBar}
        return Path(snapshot_download(name, revision=revision, **options))
    except errors.HFValidationError as error:
        raise UserError(f"'{HUB}{name}' is not a model's name; write hf:OWNER/MODEL.") from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise UserError(
            f"The Hub has no model {name}{f' at {revision}' if revision else ''} that you may "
            "read; check the name, or run `hf auth login` if it is gated."
        ) from error
    # A transfer that breaks off raises the error of its client, which is Xet's or else HTTP's.
    except (OSError, RuntimeError, errors.HTTPError) as error:  # type: ignore[attr-defined]
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise  # the disk's fault, which it names
        raise UserError(
            f"Cannot download {name} from the Hub; check its name and the network, or download "
            "it elsewhere and name its folder instead."
        ) from error
