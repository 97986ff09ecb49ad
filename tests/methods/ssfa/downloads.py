"""Small datasets in the published formats. Their pixels say which image they are."""

import struct
from itertools import product

import numpy as np
from PIL import Image

SCENES = ["/a/abbey", "/b/bow_window/indoor", "/b/bow_window/outdoor"]
PEOPLE = [  # actions, and a box counted from 1 with both ends in it
    (["walking"], (11, 5, 20, 24)),
    (["phoning", "walking"], (1, 1, 9, 9)),
    (["other"], (1, 1, 9, 9)),
    (["jumping"], (51, 1, 60, 20)),
]


def save(path, pixels, format=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels)).save(path, format, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def norb(root):
    """The first camera's first row is category, toy, elevation, azimuth and lighting."""

    def matrix(name, magic, values):
        sizes = [*values.shape, 1, 1][: max(values.ndim, 3)]
        header = struct.pack(f"<{2 + len(sizes)}i", magic, values.ndim, *sizes)
        (root / name).write_bytes(header + values.tobytes())

    for split, digits, toys in (("training", "46789", (4, 6)), ("testing", "01235", (0,))):
        rows = np.array(list(product(range(2), toys, [3], range(0, 36, 2), [5])), "<i4")
        rows = np.random.default_rng(0).permutation(rows)
        pixels = noise(len(toys), len(rows), 2, 96, 96)
        pixels[:, 0, 0, :5] = rows
        name = f"smallnorb-5x{digits}x9x18x6x2x96x96-{split}"
        matrix(f"{name}-dat.mat", 0x1E3D4C55, pixels)
        matrix(f"{name}-cat.mat", 0x1E3D4C54, rows[:, 0])
        matrix(f"{name}-info.mat", 0x1E3D4C54, rows[:, 1:])


def cifar100(root):
    """Red counts rows, green counts columns, and blue is the record's number."""
    write(root / "cifar-100-binary/fine_label_names.txt", "apple\naquarium_fish\nbaby\n\n")
    rows, columns = np.mgrid[:32, :32].astype(np.uint8)
    for split, numbers in (("train", range(9)), ("test", range(9, 12))):
        planes = rows.tobytes() + columns.tobytes()
        records = (bytes([19, n % 3]) + planes + bytes([n] * 1024) for n in numbers)
        (root / f"cifar-100-binary/{split}.bin").write_bytes(b"".join(records))


def kitti(root):
    for drive, camera, frame in product(range(3), ("00", "02"), range(12)):
        pixels = noise([drive, frame], 10, 33) // 32 + 20 * frame
        folder = root / f"2011_09_26/2011_09_26_drive_{drive:04}_sync/image_{camera}"
        save(folder / f"data/{frame:010}.png", pixels)


def sun397(root):
    """White in the band that a crop to KITTI's shape leaves out. Some .jpg files are GIFs."""
    lists = {"Training": [], "Testing": []}
    for (label, scene), n in product(enumerate(SCENES), range(4)):
        path = f"{scene}/sun_{'abcd'[n] * 15}{'xyz'[label]}.jpg"
        pixels = np.full((40, 66), 255, np.uint8)
        pixels[10:30] = 50 * label + n
        save(root / f"SUN397{path}", pixels, "GIF" if n else "PNG")
        lists["Training" if n < 3 else "Testing"].append(path)
    for name, paths in lists.items():
        write(root / f"Partitions/{name}_01.txt", "\r\n".join(paths))


def voc_actions(root):
    """Red counts rows, green counts columns, and blue is the image's number."""
    top = root / "VOCdevkit/VOC2012"
    objects = "<object><name>dog</name></object>"
    for actions, box in PEOPLE:
        does = "".join(
            f"<{a}>{int(a in actions)}</{a}>" for a in ("jumping", "other", "phoning", "walking")
        )
        names = ("xmin", "ymin", "xmax", "ymax")
        edges = "".join(f"<{edge}>{at}</{edge}>" for edge, at in zip(names, box, strict=True))
        objects += f"<object><actions>{does}</actions><bndbox>{edges}</bndbox></object>"
    for n in range(4):
        pixels = np.dstack([*np.mgrid[:30, :60], np.full((30, 60), n)]).astype(np.uint8)
        save(top / f"JPEGImages/2012_00000{n}.jpg", pixels, "PNG")
        write(top / f"Annotations/2012_00000{n}.xml", f"<annotation>{objects}</annotation>")
    write(top / "ImageSets/Action/train.txt", "2012_000000\n2012_000001\n2012_000002\n")
    write(top / "ImageSets/Action/val.txt", "2012_000003\n")
    write(top / "ImageSets/Main/train.txt", "2008_000008\n")
