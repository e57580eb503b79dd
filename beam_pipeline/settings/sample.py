"""The flags that build the bundled sample."""

from typing import Any

from beam_pipeline import console
from beam_pipeline.sample import FOLDER
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import INPUT_FLAGS, SPLITS, input_flag

OUTPUT = "output/sample"


def fill_in(given: dict[str, Any]) -> dict[str, Any]:
    """Return the flags as given, or add those of the sample if they name no input and no other task."""
    if given.keys() & {*INPUT_FLAGS, "config"} or given.get("task", Settings.task) != Settings.task:
        return given
    sample: dict[str, Any] = {"output": OUTPUT}
    for split in SPLITS:
        sample[input_flag(split, "source")] = (str(FOLDER / f"{split}.en"),)
        sample[input_flag(split, "target")] = (str(FOLDER / f"{split}.cs"),)
    if not given.keys() & {"vocab", "source_vocab", "target_vocab", "tokenizer", "vocab_size", "shared_vocab"}:
        sample |= {
            "source_vocab": str(FOLDER / "vocab.en"),
            "target_vocab": str(FOLDER / "vocab.cs"),
            "lowercase": True,
        }
    # Only in its own folder may the sample replace what it finds: a lost flag must not cost a real dataset.
    sample["overwrite"] = not given.keys() & {"output", "append"}
    console.note(f"No input was given, so this is the bundled English-Czech sample, for {(sample | given)['output']}.")
    return sample | given
