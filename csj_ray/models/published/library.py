"""All use of transformers: it builds a network from its settings, and names its tensors."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from csj_ray.errors import UserError
from csj_ray.models.published.families import FAMILIES, Family

Settings = Mapping[str, Any]  # as in a model's config.json


def require(package: str) -> None:
    if not find_spec(package):
        raise UserError(
            f"Published models need {package}; install csj-ray with its hub extra, as `.[hub]`."
        )


def family_of(settings: Settings) -> Family:
    if (name := settings.get("model_type")) not in FAMILIES:
        raise UserError(
            f"A model of the type '{name}' cannot be a backbone; choose one of "
            f"{', '.join(sorted(FAMILIES))}, or write a backbone of your own."
        )
    return FAMILIES[name]


def build(settings: Settings, tensors: Mapping[str, Tensor] | None, source: str) -> Any:
    """The network with these tensors, or with random ones. Heads for other tasks are dropped."""
    family, config = family_of(settings), configuration(settings)
    from transformers import MODEL_MAPPING

    network_class: Any = MODEL_MAPPING[type(config)]
    if tensors is None:
        network = network_class(config, **family.build)
    else:
        with _quietly():
            network, report = network_class.from_pretrained(
                None,
                config=config,
                state_dict=dict(tensors),
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # so that they are reported, and refused below
                use_kernels=False,  # or on a GPU it downloads kernels from the Hub, and runs them
                **family.build,
            )
        _check_whole(network, report, family, source)
    if family.unused:
        setattr(network, family.unused, None)
    for name, weight in network.named_parameters():
        # DDP waits for every weight's gradient, and no frame is ever masked.
        weight.requires_grad_(not name.endswith("mask_token"))
    _register_strays(network)
    return network.train()


def _register_strays(network: nn.Module) -> None:
    """VideoMAE's positions would stay on the host, and a CUDA graph cannot copy them from there."""
    for module in network.modules():
        for name in [name for name, value in vars(module).items() if isinstance(value, Tensor)]:
            module.register_buffer(name, vars(module).pop(name), persistent=False)


def _check_whole(network: Any, report: dict[str, Any], family: Family, source: str) -> None:
    """transformers would fill the gaps with random numbers, and pass over what it cannot place."""
    parts = {name for name, _ in network.named_children()} - {family.unused}
    faults = {
        "is missing or has another shape": [
            name
            for name in (*report["missing_keys"], *(n for n, *_ in report["mismatched_keys"]))
            if name.split(".")[0] != family.unused
        ],
        "is not part of the network": [
            name
            for name in report["unexpected_keys"]
            if name.removeprefix(f"{network.base_model_prefix}.").split(".")[0] in parts
            and not name.endswith(("position_ids", "mask_token"))
        ],
    }
    for fault, names in faults.items():
        if names:
            raise UserError(f"Cannot load {source}: '{min(names)}' {fault}, among {len(names)}.")


def configuration(settings: Settings) -> Any:
    """Only the architecture's own settings are passed on: others can name code to download."""
    require("transformers")
    from transformers import CONFIG_MAPPING, PreTrainedConfig

    config_class = CONFIG_MAPPING[settings["model_type"]]
    own, common = (
        {f.name for f in dataclasses.fields(c)} for c in (config_class, PreTrainedConfig)
    )
    kept = {name for name in own - common if not name.startswith("_")}
    return config_class(**{name: value for name, value in settings.items() if name in kept})


def published_tensors(network: Any) -> dict[str, Tensor]:
    """Under the names of published files, which every version of transformers reads."""
    from transformers.core_model_loading import revert_weight_conversion

    return dict(revert_weight_conversion(network, network.state_dict()))


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
