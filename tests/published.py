"""Published models for tests: tiny random ones, and real ones that this module downloads."""

import json
import shutil

import pytest
import torch

from csj_ray.errors import UserError
from csj_ray.models.published.files import ModelFiles

DINO, RESNET, TIMM = "facebook/dinov2-small", "microsoft/resnet-18", "timm/resnet18.tv_in1k"
MEAN, STD = [0.4, 0.5, 0.6], [0.3, 0.2, 0.25]
TRANSFORMER = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "image_size": 32,
    "patch_size": 8,
}
CONVNET = {"hidden_sizes": [4, 8, 8, 12], "depths": [1, 1, 1, 1]}
_TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
_TOWERS = {"vision_config": TRANSFORMER, "text_config": _TEXT | {"intermediate_size": 8}}
# As they are published: most with a head for some other task.
TINY = {
    "dinov2": ("Dinov2Model", TRANSFORMER),
    "dinov2_with_registers": ("Dinov2WithRegistersModel", TRANSFORMER),
    "dinov3_vit": ("DINOv3ViTModel", TRANSFORMER | {"num_register_tokens": 4}),
    "vit": ("ViTForImageClassification", TRANSFORMER),
    "deit": ("DeiTForImageClassification", TRANSFORMER),
    "clip_vision_model": ("CLIPModel", _TOWERS),
    "siglip_vision_model": ("SiglipModel", _TOWERS),
    "resnet": ("ResNetForImageClassification", CONVNET | {"embedding_size": 4}),
    "convnext": ("ConvNextForImageClassification", CONVNET),
    "convnextv2": ("ConvNextV2ForImageClassification", CONVNET),
    "videomae": ("VideoMAEForVideoClassification", TRANSFORMER | {"num_frames": 4}),
    "vjepa2": (
        "VJEPA2Model",
        TRANSFORMER
        | {"crop_size": 32, "frames_per_clip": 4, "pred_hidden_size": 24}
        | {"pred_num_hidden_layers": 1, "pred_num_attention_heads": 2},
    ),
}


def tiny_model(folder, family="dinov2", seed=0):
    """Saves a random model as the Hub would hold it, and returns it."""
    import transformers

    name, settings = TINY[family]
    torch.manual_seed(seed)
    network_class = getattr(transformers, name)
    network = network_class(network_class.config_class(**settings)).eval()
    with torch.no_grad():
        for weight in network.parameters():  # none keeps a value that a new network would have
            weight.add_(0.05 * torch.randn_like(weight))
        for key, buffer in network.named_buffers():
            buffer.add_(0.1 if key.endswith("running_mean") else 0)
    network.save_pretrained(folder)
    processor = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}
    processor |= {"image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return network


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    """The folder of a tiny DINOv2."""
    tiny_model(folder := tmp_path_factory.mktemp("image-model"))
    return folder


@pytest.fixture
def offline(monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def publish(offline, tmp_path, monkeypatch):
    """Puts a commit of a model into the Hub's cache, as a download would."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))

    def commit(name, folder, revision):
        model = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, model / "snapshots" / revision)
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs" / "main").write_text(revision)

    return commit


def downloaded(name):
    """For a test that uses `offline`."""
    try:
        return ModelFiles.of(f"hf:{name}")
    except UserError:
        pytest.skip(f"{name} has not been downloaded; run `python -m tests.published`")


if __name__ == "__main__":
    for model in (DINO, RESNET, TIMM):
        print(ModelFiles.of(f"hf:{model}").folder)
