"""The manual's reference says what the code says."""

from csj_ray.config.schema import RunConfig
from csj_ray.config.validation import WholeConfig, defaults, flattened
from docs.generate import pages
from docs.generate.settings import groups

SETTINGS = {
    group.prefix + setting.name: setting
    for group in (*groups(WholeConfig), *groups(RunConfig))
    for setting in group.settings
}


def test_the_pages_are_up_to_date():
    stale = [file.name for file, text in pages().items() if file.read_text("utf-8") != text]
    assert not stale, "`make docs` writes them again"


def test_every_setting_is_described():
    leaves = {key for key, value in flattened(defaults()).items() if value not in (None, {})}
    assert {key for key in leaves if not key.startswith("datasets.")} <= SETTINGS.keys()
    undescribed = [key for key, setting in SETTINGS.items() if not setting.meaning]
    assert not undescribed, "each needs a docstring below its field"


def test_a_default_is_that_of_the_group_and_a_meaning_is_inherited():
    assert SETTINGS["csj.jitter.probability"].default == "`1.0`"
    assert SETTINGS["finetune.jitter.probability"].default == "`0.3`"
    assert SETTINGS["finetune.batch"].default == "`512`"
    assert SETTINGS["finetune.batch"].meaning == SETTINGS["train.batch"].meaning
    assert SETTINGS["train.momentum"].values == "number from 0.01 up to 0.999"
