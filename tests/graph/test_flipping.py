"""Training and the ten-crop test mirror clips only where that keeps their class."""

import numpy as np
import pytest

from csj_ray.evaluation.encoder import Encoder
from csj_ray.graph.flipping import has_mirrored_classes
from csj_ray.sampling import clips
from csj_ray.storage import Location
from tests.running import run
from tests.sites import Site


def test_classes_that_differ_only_by_left_and_right():
    assert has_mirrored_classes(["Pushing it from left to right", "Pushing it from right to left"])
    assert has_mirrored_classes(["TurnLeft", "TurnRight", "Stop"])
    assert not has_mirrored_classes(["left hook", "right cross", "upright"])


@pytest.mark.parametrize(
    ("folder", "settings", "flips"),
    [("films", [], True), ("films", ["clip.flip=false"], False), ("sthv2", [], False)],
)
def test_training_and_the_test_obey_the_setting(tmp_path, monkeypatch, folder, settings, flips):
    site = Site(Location.of(tmp_path))
    site.folder = site.folder / folder
    mirrored, crops = set(), set()
    random_crop, cut = clips.random_crop, Encoder._crops

    def watched_crop(frames, clip, rng):
        found = random_crop(np.indices(frames.shape, np.uint8)[2], clip, rng)  # columns' numbers
        mirrored.add(found[0, 0, 0, 0] > found[0, 0, 1, 0])
        return found

    def watched_cut(encoder, frames, count):
        crops.add(len(found := list(cut(encoder, frames, count))))
        return found

    monkeypatch.setattr(clips, "random_crop", watched_crop)
    monkeypatch.setattr(Encoder, "_crops", watched_cut)
    run(
        tmp_path / "run", "finetune", *site.with_films(4, 1).words(), "finetune.crops=10", *settings
    )
    assert mirrored == {False, flips} and max(crops) == (10 if flips else 5)
