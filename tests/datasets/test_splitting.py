"""Random datasets: each is refused by its cause, or accounted for with nothing on both sides."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.datasets.account import in_words
from csj_ray.datasets.splits import lookalikes
from csj_ray.datasets.splits.holdout import joined_rows
from csj_ray.errors import UserError

GROUPS = [None, "group", "Subject ID", "person"]
ODD = {"camera": "xy", "fold": "012", "notes": "pq", "Partition": ["train", "train", "test"]}
STRAYS = {"corrupt_list.txt": False, "readme.txt": False, "dev.txt": True}  # whether it is refused


class Mess:
    """A dataset that can grow. `ties` has the sets of videos that belong together."""

    def __init__(self, site, seed, tidy=False):
        self.site, self.rng = site, np.random.default_rng(seed)
        self.has_table, self.group = self.rng.random() < 0.6, self.pick(GROUPS)
        self.odd = not tidy and self.has_table and self.pick([None, None, *ODD])
        self.stray = not tidy and self.pick([None, *STRAYS])
        self.files, self.rows, self.ties, self.scenes = set(), [], defaultdict(set), 0

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def grow(self, count):
        for _ in range(count):
            is_copy = self.scenes and self.rng.random() < 0.3
            scene = int(self.rng.integers(self.scenes)) if is_copy else self.scenes
            self.scenes += not is_copy
            label = "abc"[scene % 3]
            name = f"{label}/{self.pick(['', 'clip ', 'x_'])}{self.rng.integers(10**6)}.mp4"
            if is_copy and self.rng.random() < 0.5:
                self.site.write(name, (self.site.folder / min(self.ties[scene])).read_bytes())
            else:
                self.site.film(name, scene, scale=self.pick([1, 2]))
            self.files.add(name)
            self.ties[scene].add(name)
            if self.has_table and (not self.rows or self.rng.random() < 0.8):
                self.list_video(name, label)
        self.site.write(broken := f"a/{len(self.files)}.mp4", "")
        self.files.add(broken)
        if self.has_table:
            headings = ["path", "label", *filter(None, [self.group, self.odd])]
            self.site.write("labels.csv", "\n".join(map(",".join, [headings, *self.rows])))
        if self.stray:
            self.site.write(self.stray, min(self.ties[0]))

    def list_video(self, name, label):
        row = [name, label]
        if self.group:
            row.append(f"p{self.rng.integers(25)}")
            self.ties[row[-1]].add(name)
        if self.odd:
            row.append(ODD[self.odd][len(self.rows) % len(ODD[self.odd])])
        self.rows.append(row)

    def sides(self, **settings):
        dataset = self.site.open(max_missing=1, **settings)
        tables = dict(dataset.splits)
        if len(set(tables["train"].sources)) > 1:
            tables["train"], tables["validation"] = tables["train"].hold_out(0.2)
        return dataset, {n: side for side, table in tables.items() for n in table.names.to_pylist()}


@pytest.mark.parametrize("seed", range(40))
def test_a_random_dataset_is_refused_by_its_cause_or_wholly_accounted_for(site, seed):
    mess = Mess(site, seed)
    mess.grow(20)
    causes = [mess.stray] * bool(STRAYS.get(mess.stray))
    causes += [f"'{mess.odd}'"] * (mess.odd == "fold" or (mess.odd == "camera" and not mess.group))
    if causes:
        with pytest.raises(UserError, match="|".join(causes)):
            site.open()
        return
    dataset, sides = mess.sides(find_copies=True if mess.odd == "Partition" else None)
    tables = [*dataset.splits.values(), dataset.unlisted]
    named = [name for table in tables for name in table.names.to_pylist()]
    named += [problem.path for table in dataset.splits.values() for problem in table.left_out]
    assert Counter(named + dataset.passed_over["path"].to_pylist()) == Counter(mess.files)
    account = dataset.account
    counts = [*account["splits"].values(), account["unlisted"], *account["passed_over"].values()]
    assert sum(counts) == len(mess.files)
    assert account["origin"] == ("user" if mess.odd == "Partition" else "held out")
    assert account["lists"] + account["unread_examples"] == [
        *filter(None, [mess.has_table and "labels.csv", mess.stray])
    ]
    pretrained_on = set(dataset.unlisted.names.to_pylist())
    for tied in mess.ties.values():
        found = {sides[name] for name in tied if name in sides}
        assert len(found) <= 1 and not ("test" in found and tied & pretrained_on)


@pytest.mark.parametrize("seed", range(12))
def test_adding_videos_never_moves_an_old_one(site, seed):
    mess, before = Mess(site, seed, tidy=True), {}
    for count in (18, 1, 6, 15):
        mess.grow(count)
        sides = mess.sides()[1]
        assert {name: sides.get(name) for name in before} == before
        assert all(len({sides[n] for n in tied if n in sides}) <= 1 for tied in mess.ties.values())
        before = sides
    assert set(before.values()) == {"train", "validation", "test"}


def test_unrelated_videos_keep_their_splits_without_the_cache_and_from_another_root(site):
    site.videos(*(f"set/{label}/{label}{n}.mp4" for label in "ab" for n in range(10)))
    before = site.read("set")["test"]
    site.videos(*(f"set/{label}/{n}{label}.mp4" for label in "abc" for n in range(10)))
    site.cache.delete()
    after = {name.removeprefix("set/") for name in site.read()["test"]}
    assert len(before) == 4 and len(after) == 10
    assert {name for name in after if name[2].isalpha()} == before.keys()


def test_clips_of_one_fixed_camera_and_blank_ones_are_not_copies():
    rng = np.random.default_rng(0)
    looks = np.full((6, lookalikes.LOOK_BYTES), 128)
    looks[:4, : lookalikes.LUMA] = np.tile(rng.integers(40, 200, 64), 4)
    looks[0, rng.choice(lookalikes.LUMA, 4)] += 20  # a small thing moves
    looks[1, rng.choice(lookalikes.LUMA, 4)] += 20
    looks[2:4] = looks[0] + 1
    seconds = np.array([5, 5, 5.1, 9, 5, 5])
    assert lookalikes.matching(looks.astype(np.uint8), seconds).tolist() == [0, 1, 0, 2, 3, 4]


def test_many_videos_are_compared_in_pieces_and_only_once(site, monkeypatch):
    for name, value in (("ROWS_AT_ONCE", 3), ("COLUMNS_AT_ONCE", 2), ("MATCHES_KEPT_FROM", 2)):
        monkeypatch.setattr(lookalikes, name, value)
    for number in range(15):
        site.film(f"{number:02}.mp4", number % 5, scale=1 + number % 2)
    for _ in range(2):
        assert site.open(find_copies=True).videos("train").sources.tolist() == [0, 1, 2, 3, 4] * 3
        monkeypatch.setattr(lookalikes, "matching", None)


def test_the_account_counts_copies(site):
    for name, scene in {"a/1": 1, "a/2": 2, "a/2 small": 2, "b/3": 3, "b/4": 4}.items():
        site.film(f"{name}.mp4", scene, scale=1 if "small" in name else 2)
    site.videos("b/4.avi")  # by its name alone
    assert "copies of another video, each kept on its side: 2" in in_words(site.open().account)


@pytest.mark.parametrize("seed", range(5))
def test_joined_rows_equal_a_plain_search(seed):
    one, other = np.random.default_rng(seed).integers(0, 60, (2, 45))
    reach = np.eye(60, dtype=bool)
    reach[one, other] = reach[other, one] = True
    sets = joined_rows(60, one, other)
    assert np.array_equal(sets[:, None] == sets, np.linalg.matrix_power(reach, 60))


def test_few_real_videos_of_different_groups_match(real_data, site):
    data = DataConfig(str(real_data / "ucf101-9"), "folder", find_copies=True)
    videos = open_dataset(data, site.cache).videos("train").rows
    sets = videos.group_by("copy").aggregate([("group", "count_distinct")])
    assert (sets["group_count_distinct"].to_numpy() > 1).sum() == 4  # UCF101's own repeats
