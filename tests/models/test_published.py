"""Published models give the features that their own library gives."""

import gc
import json

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

from csj_ray import load_encoder
from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.models.published import is_published, library
from csj_ray.models.published.conversion import encoder_file
from csj_ray.models.published.families import FAMILIES
from csj_ray.models.published.files import ModelFiles
from csj_ray.models.published.preprocessing import normalisation, sized
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.published import (  # noqa: F401
    DINO,
    MEAN,
    RESNET,
    STD,
    TIMM,
    downloaded,
    offline,
    tiny_model,
)

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def some_clips(frames, size):
    torch.manual_seed(1)
    return torch.randint(256, (2, frames, size, size, 3), dtype=torch.uint8)


def pixel_values(clips, mean, std):
    return ((clips / 255 - torch.tensor(mean)) / torch.tensor(std)).movedim(-1, -3)


def own_features(family, network, pixels):
    if family == "videomae":
        return network.videomae(pixels).last_hidden_state.mean(1)
    if family == "vjepa2":
        return network.get_vision_features(pixels).mean(1)
    base = network.base_model if hasattr(network, "classifier") else network
    outputs = getattr(network, "vision_model", base)(pixels.flatten(0, 1))
    is_token = family in ("vit", "deit")
    frames = outputs.last_hidden_state[:, 0] if is_token else outputs.pooler_output
    return frames.reshape(*pixels.shape[:2], -1).mean(1)


@pytest.mark.parametrize("family", FAMILIES)
def test_features_equal_the_models_own_and_survive_our_files(family, tmp_path):
    network, clips = tiny_model(tmp_path / "model", family), some_clips(4, 32)
    expected = own_features(family, network, pixel_values(clips, MEAN, STD))
    encoder = load_encoder(tmp_path / "model")
    assert (encoder.clip.frames, encoder.clip.size, encoder.clip.short_side) == (4, 32, 36)
    assert expected.shape == (2, encoder.backbone.features)
    torch.testing.assert_close(encoder(clips), expected, atol=1e-4, rtol=1e-4)

    Weights.of(encoder.backbone, encoder.clip).write(Location.of(tmp_path / "copy"))
    assert torch.equal(load_encoder(tmp_path / "copy")(clips), encoder(clips))

    encoder.train()(clips).square().sum().backward()  # DDP needs every gradient
    learning = {n: weight for n, weight in encoder.named_parameters() if weight.requires_grad}
    assert [name for name, weight in learning.items() if weight.grad is None] == []

    held = (value for module in encoder.modules() for value in vars(module).values())
    assert not any(map(torch.is_tensor, held))  # those would not move to a GPU

    (encoder := load_encoder(tmp_path / "model")).speed_up()
    torch.testing.assert_close(encoder(clips), expected, atol=1e-4, rtol=1e-4)


def test_videomae_as_it_was_published(tmp_path):
    """Those files have a decoder, and keep two biases apart from their layers. Keys have none."""
    network, clips = tiny_model(tmp_path, "videomae"), some_clips(4, 32)
    tensors = {"mask_token": torch.ones(1, 1, 8), "decoder.head.weight": torch.ones(8, 8)}
    for name, tensor in load_file(tmp_path / "model.safetensors").items():
        if name.startswith("videomae.") and not name.endswith("key.bias"):
            tensors[name.replace("query.bias", "q_bias").replace("value.bias", "v_bias")] = tensor
    save_file(tensors, tmp_path / "model.safetensors")
    assert sum(name.endswith(("q_bias", "v_bias")) for name in tensors) == 4
    edit_config(tmp_path, qkv_bias=True, architectures=["VideoMAEForPreTraining"])
    expected = own_features("videomae", network, pixel_values(clips, MEAN, STD))
    torch.testing.assert_close(load_encoder(tmp_path)(clips), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", [DINO, RESNET])
def test_real_models_equal_their_own_forward_pass(name, offline):  # noqa: F811
    from transformers import AutoModel

    network, clips = AutoModel.from_pretrained(downloaded(name).folder), some_clips(1, 224)
    encoder = load_encoder(f"hf:{name}")
    assert encoder.clip == ClipConfig(4, 8, 224, 256)
    with torch.no_grad():
        expected = network(pixel_values(clips[:, 0], *IMAGENET)).pooler_output.flatten(1)
        torch.testing.assert_close(encoder(clips), expected, atol=2e-4, rtol=1e-4)


def resnet18(tensors, images):
    """From its definition."""

    def layer(x, conv, norm, stride):
        kernel = tensors[f"{conv}.weight"]
        x = F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(tensors[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for at in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{at}.downsample.0.weight" in tensors else 1
        inner = layer(x, f"{at}.conv1", f"{at}.bn1", stride).relu()
        skipped = layer(x, f"{at}.downsample.0", f"{at}.downsample.1", 2) if stride == 2 else x
        x = (layer(inner, f"{at}.conv2", f"{at}.bn2", 1) + skipped).relu()
    return x.mean((2, 3))


def test_inflated_r2d3d_equals_the_resnet_on_a_still_clip(offline):  # noqa: F811
    tensors, image = downloaded(TIMM).tensors(), some_clips(1, 64)
    encoder = load_encoder(f"hf:{TIMM}")
    assert (encoder.backbone.config.name, encoder.clip) == ("r2d3d", ClipConfig())
    expected = resnet18(tensors, pixel_values(image[:, 0], *IMAGENET))
    with torch.no_grad():
        found = encoder(image.expand(-1, 8, -1, -1, -1))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_tensors_are_stored_under_their_published_names(offline, tmp_path):  # noqa: F811
    published = downloaded(DINO).tensors()
    stored = Weights.read(encoder_file(f"hf:{DINO}", Location.of(tmp_path)))
    assert {name.removeprefix("backbone.model.") for name in stored.tensors} == published.keys()
    assert len(stored.provenance["revision"]) == 40


@pytest.mark.parametrize(
    ("processor", "size", "short_side", "stretch_to"),
    [
        ({"size": 224}, 224, 224, 224),  # ViT
        ({"size": {"height": 384, "width": 384}}, 384, 384, 384),  # SigLIP
        ({"size": 224, "crop_size": 224, "do_center_crop": True}, 224, 224, None),  # CLIP
        ({"size": {"height": 256, "width": 256}, "crop_size": 224}, 224, 256, 256),  # DeiT
        ({"size": 224, "do_center_crop": True}, 224, 224, None),  # VideoMAE
        ({"size": 224, "crop_pct": 0.875}, 224, 256, None),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.875}, 384, 384, 384),
        ({"size": {"shortest_edge": 292}, "crop_size": 256}, 256, 292, None),  # V-JEPA 2
    ],
)
def test_the_size_is_the_processors(processor, size, short_side, stretch_to):
    assert sized(processor, "it", 4, 8) == ClipConfig(4, 8, size, short_side, stretch_to)


def test_normalisation_takes_the_processors_scale():
    processor = {"image_mean": 1.0, "image_std": 2.0, "rescale_factor": 2 / 255}
    assert normalisation(processor, "it") == ((0.5,) * 3, (1.0,) * 3)


def test_other_weights_in_the_same_folder_are_another_encoder(tmp_path):
    tiny_model(tmp_path, seed=0)
    first = load_encoder(tmp_path)(clips := some_clips(1, 32))
    tiny_model(tmp_path, seed=1)
    assert not torch.allclose(load_encoder(tmp_path)(clips), first)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda at: (at / "model.safetensors").rename(at / "pytorch_model.bin"), "can run code"),
        (lambda at: (at / "model.safetensors").write_bytes(b"cut"), "download them again"),
        (lambda at: (at / "preprocessor_config.json").unlink(), "no preprocessor_config.json"),
        (lambda at: edit_config(at, model_type="bert"), "type 'bert' cannot be a backbone"),
        (lambda at: edit_config(at, num_hidden_layers=3), "is missing or has another shape"),
        (lambda at: edit_config(at, num_hidden_layers=1), "is not part of the network"),
        (lambda at: edit_config(at, hidden_size=12), "is missing or has another shape"),
        (lambda at: edit_config(at, architecture="resnet50"), "only resnet18 and resnet34"),
    ],
)
def test_a_model_that_cannot_be_loaded_whole_is_refused(spoil, cause, tmp_path):
    tiny_model(tmp_path)
    spoil(tmp_path)
    with pytest.raises(UserError, match=cause):
        load_encoder(tmp_path)


def test_code_that_a_model_names_is_never_run(tmp_path):
    tiny_model(tmp_path)
    (tmp_path / "theirs.py").write_text("raise SystemExit")
    edit_config(tmp_path, auto_map={"AutoModel": "theirs.Model"}, attn_implementation="a/kernel")
    assert load_encoder(tmp_path).backbone.model.config._attn_implementation == "sdpa"


def test_no_kernels_are_sought_on_the_hub(tmp_path, monkeypatch):
    """On a GPU, transformers would download some at each change between training and evaluation."""
    from transformers import modeling_utils

    tiny_model(tmp_path)
    sought = []
    monkeypatch.setattr(modeling_utils, "kernelize", lambda model, **_: sought.append(model))
    load_encoder(tmp_path).train().eval()
    assert not sought


def test_without_a_network_or_the_extra_one_sentence_says_what_to_do(offline, monkeypatch):  # noqa: F811
    with pytest.raises(UserError, match=r"Cannot download nobody/nothing .* name its folder"):
        load_encoder("hf:nobody/nothing")
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"install csj-ray with its hub extra"):
        load_encoder(f"hf:{DINO}")


def test_a_transfer_that_breaks_off_says_what_to_do(monkeypatch):
    import huggingface_hub

    def broken(*names, **options):
        raise huggingface_hub.errors.HTTPError("peer closed the connection")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", broken)
    with pytest.raises(UserError, match=f"Cannot download {DINO}"):
        load_encoder(f"hf:{DINO}")


def test_only_a_real_download_draws_bars(tmp_path, monkeypatch, capsys):
    from huggingface_hub import HfApi, RepoFile, _snapshot_download, constants

    def download(*names, tqdm_class, **options):
        if not (tmp_path / "fetched").exists():
            tqdm_class(total=1000).update(1000)
            (tmp_path / "fetched").touch()

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("TQDM_POSITION", "-1")  # it then draws as on a terminal
    listed = [RepoFile(path="config.json", size=1000, oid="0" * 40)]
    monkeypatch.setattr(HfApi, "list_repo_tree", lambda *names, **options: listed)
    monkeypatch.setattr(_snapshot_download, "hf_hub_download", download)
    for is_drawn in (True, False):
        ModelFiles.of(f"hf:some/model@{'a' * 40}")
        gc.collect()  # closes the bars
        assert bool(capsys.readouterr().err) == is_drawn


def test_a_folder_of_ours_is_not_taken_for_a_model(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    assert is_published(tmp_path)
    (tmp_path / "results.json").write_text("{}")
    assert not is_published(tmp_path)
