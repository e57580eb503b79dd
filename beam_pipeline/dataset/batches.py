"""From a record's features to the structure that a task's model takes."""

from typing import Any

import numpy as np

from beam_pipeline.dataset.masks import attention_masks
from beam_pipeline.manifest import Manifest

Arrays = dict[str, np.ndarray]
_TASKS_BY_OPTION = {"stacked": ("bert",), "masks": ("translation", "lm")}
_SEQIO_NAMES = {
    "encoder_inputs": "encoder_input_tokens",
    "decoder_inputs": "decoder_input_tokens",
    "decoder_targets": "decoder_target_tokens",
    "inputs": "decoder_input_tokens",
    "targets": "decoder_target_tokens",
}


class Shaper:
    def __init__(self, manifest: Manifest, options: Any) -> None:
        self._task, self._options, self._tokenizers = manifest["task"], options, manifest["tokenizers"]
        self._is_seqio, self._is_packed = manifest["settings"]["layout"] == "seqio", manifest["settings"]["pack"]
        self.trims = options.trim or options.bucket
        for option, tasks in _TASKS_BY_OPTION.items():
            if getattr(options, option) and self._task not in tasks:
                raise ValueError(
                    f"{option}=True is for {' and '.join(tasks)}, and this dataset's task is {self._task}."
                )

    def _name(self, name: str) -> str:
        return _SEQIO_NAMES[name] if self._is_seqio else name

    def lengths(self, records: Arrays) -> dict[str, np.ndarray]:
        """How far each record is filled, by the start of the features' names that it holds for."""
        for mask in ("input_mask", "attention_mask"):
            if mask in records:
                return {"": records[mask].sum(axis=1)}
        if self._task == "lm":
            return {"": self._filled(records, "decoder_" if self._is_seqio else "", "targets", "text")}
        return {
            "encoder_": self._filled(records, "encoder_", "encoder_inputs", "source"),
            "decoder_": self._filled(records, "decoder_", "decoder_targets", "target"),
        }

    def _filled(self, records: Arrays, prefix: str, name: str, side: str) -> np.ndarray:
        for marks in (f"{prefix}segment_ids", f"{prefix}loss_weights"):
            if marks in records:
                return np.count_nonzero(records[marks], axis=1)
        ids, tokenizer = records[self._name(name)], self._tokenizers[side]
        lengths = ((ids != tokenizer["pad"]) * np.arange(1, ids.shape[1] + 1)).max(axis=1)
        ends_in_padding = side != "source" and tokenizer["pad"] == tokenizer["end"]
        return np.minimum(lengths + ends_in_padding, ids.shape[1])

    def shape(self, records: Arrays) -> Any:
        if self.trims:
            for prefix, lengths in self.lengths(records).items():
                cut = [name for name in records if name.startswith(prefix) and name not in ("embedding", "label_ids")]
                records = records | {name: records[name][:, : max(lengths.max(), 1)] for name in cut}
        return getattr(self, f"_{self._task}")(records)

    def _translation(self, records: Arrays) -> Any:
        inputs = dict(records)
        targets = inputs.pop(self._name("decoder_targets"))
        if not self._options.masks:
            return inputs, targets
        encoder, decoder = (self._segments(records, prefix, prefix) for prefix in ("encoder_", "decoder_"))
        return inputs | attention_masks(encoder, decoder), targets, (decoder > 0).astype(np.float32)

    def _segments(self, records: Arrays, prefix: str, key: str) -> np.ndarray:
        if self._is_packed:
            return records[f"{prefix}segment_ids"]
        width = next(values.shape[1] for name, values in records.items() if name.startswith(prefix))
        return np.arange(width) < self.lengths(records)[key][:, None]

    def _lm(self, records: Arrays) -> Any:
        inputs = dict(records)
        targets = inputs.pop(self._name("targets"))
        if not self._options.masks:
            return inputs if self._is_packed or self._is_seqio else inputs["inputs"], targets
        segments = self._segments(records, "decoder_" if self._is_seqio else "", "")
        return inputs | attention_masks(None, segments), targets, (segments > 0).astype(np.float32)

    def _bert(self, records: Arrays) -> Any:
        ids, mask, segments = (records[name] for name in ("input_ids", "input_mask", "segment_ids"))
        features: Any
        if self._options.stacked:
            positions = np.broadcast_to(np.arange(ids.shape[1]) + self._tokenizers["source"]["size"], ids.shape)
            features = np.stack([ids, positions, segments], axis=-1).astype(np.int32), mask.astype(np.float32)
        else:
            features = {
                "token_ids": ids.astype(np.int32),
                "padding_mask": mask > 0,
                "segment_ids": segments.astype(np.int32),
            }
        return (features, records["label_ids"]) if "label_ids" in records else features

    def _distill(self, records: Arrays) -> Any:
        return (records["input_ids"].astype(np.int32), records["attention_mask"].astype(np.float32)), records[
            "embedding"
        ]
