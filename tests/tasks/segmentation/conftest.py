import numpy as np
import pytest

from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, write_ground_truth
from csj_ray.tasks.segmentation.data.layouts import write_bundle, write_mapping


@pytest.fixture
def feature_set(tmp_path):
    """MS-TCN's layout. A frame's features are its class, one-hot, under noise."""
    root, classes, rng = tmp_path / "dataset", ["a", "b", "c"], np.random.default_rng(0)
    folder, names = Location.of(root), [f"v{number}" for number in range(12)]
    (root / "features").mkdir(parents=True)
    for name in names:
        numbers = np.repeat(rng.permutation(3), rng.integers(15, 30, 3))
        features = np.eye(4)[numbers] + 0.3 * rng.normal(size=(len(numbers), 4))
        np.save(root / f"features/{name}.npy", features[:-1].T)
        write_ground_truth(folder / f"groundTruth/{name}.txt", Runs.of_numbers(numbers, classes))
    write_bundle(folder / "splits/train.split1.bundle", names[:7])
    write_bundle(folder / "splits/test.split1.bundle", names[7:])
    write_mapping(folder / "mapping.txt", classes)
    return root
