"""Finding the models of transformers in which packed samples see each other, whatever a batch holds."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from beam_pipeline.changes.pending import PendingRun
from transforms.core.findings import Finding
from transforms.tokenizers.loading import architecture_of

_LEAKING_LAYERS = re.compile("linear|mamba|conv|hybrid|recurrent|indexed")
_KEYS_OF_STATES = re.compile("mamba_|conv_kernel|conv_L_cache|lru_width|linear_attn_config")
# These ignore `position_ids`, although no key of their config says so.
_LEAKING_MODELS = ("bloom", "cpmant", "deepseek_v32", "glm_moe_dsa", "minimax", "mpt", "openai-gpt", "rwkv", "xlstm")


def leaking_models(work: PendingRun) -> Iterator[Finding]:
    """Refuse a new dataset. One that is stored may serve another model, so it still takes appends."""
    if not (work.settings.pack and work.settings.layout == "huggingface"):
        return
    for name, tokenizer in {each.name: each for each in work.given.values()}.items():
        if sign := _sign_of_leaking(architecture_of(tokenizer)):
            yield (Finding.warning if work.base else Finding.error)(
                "cannot_pack",
                f"The config.json of {name} has {sign}. Such a model cannot keep packed samples apart. "
                "Build without --pack, and read with bucket=True to save padding. "
                "If only the tokenizer is this model's, give --vocab a copy of its folder without config.json.",
            )


def _sign_of_leaking(config: Mapping[str, Any]) -> str | None:
    """Return what shows that the model carries a state along the row, or places tokens without their positions."""
    if isinstance(nested := config.get("text_config"), dict):
        config = nested
    if config.get("model_type") in _LEAKING_MODELS:
        return f"the model_type {config['model_type']}"
    if config.get("alibi"):
        return "ALiBi"
    if isinstance(layers := config.get("layer_types"), list) and layers:  # A hybrid's class may have no such layer.
        return next((f"layers of the type {kind}" for kind in layers if _LEAKING_LAYERS.search(str(kind))), None)
    return next((f"recurrent or convolutional layers ({key})" for key in config if _KEYS_OF_STATES.search(key)), None)
