"""Where an encoder came from, and which videos it has seen.

Encoders get published, so a video is recorded only as the first eight bytes of its file's hash.
"""

import base64
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1
ENTRY = "provenance"  # of a file's description

Hashes = NDArray[np.uint64]


def record_in(description: dict[str, Any]) -> dict[str, Any] | None:
    """A checkpoint's is that of the encoder to come, but for the steps."""
    record: dict[str, Any] | None = description.get(ENTRY)
    if record and "state" in description:
        return record | {"steps": description["state"]["step"]}
    return record


def _none() -> Hashes:
    return np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Provenance:
    """The videos are those of the encoder and of all the weights that it started from."""

    about: dict[str, Any] = field(default_factory=dict)  # run, node, method, steps, started_from
    labelled: Hashes = field(default_factory=_none)
    unlabelled: Hashes = field(default_factory=_none)
    is_whole: bool = True  # false if it has also seen videos of which there is no record

    @staticmethod
    def read(record: dict[str, Any] | None, file: Location) -> Provenance:
        if record is None:
            return Provenance(is_whole=False)
        about = dict(record)
        check_format(about.pop("format_version", None), FORMAT_VERSION, file)
        videos = about.pop("videos")
        labelled, unlabelled = (
            np.frombuffer(base64.b64decode(videos[name]), ">u8").astype(np.uint64)
            for name in ("labelled", "unlabelled")
        )
        return Provenance(about, labelled, unlabelled, videos["is_whole"])

    def record(self) -> dict[str, Any]:
        """Ready for JSON."""
        videos = {
            name: base64.b64encode(hashes.astype(">u8").tobytes()).decode()
            for name, hashes in (("labelled", self.labelled), ("unlabelled", self.unlabelled))
        }
        return {
            "format_version": FORMAT_VERSION,
            **self.about,
            "videos": videos | {"is_whole": self.is_whole},
        }

    def joined(self, other: Provenance) -> Provenance:
        """With the videos of other weights that these learn from, or are chosen over."""
        both = self.after(other.labelled, True).after(other.unlabelled, False)
        return replace(both, is_whole=self.is_whole and other.is_whole)

    def after(self, videos: Hashes, with_labels: bool) -> Provenance:
        if with_labels:
            return replace(self, labelled=np.union1d(self.labelled, videos))
        return replace(self, unlabelled=np.union1d(self.unlabelled, videos))
