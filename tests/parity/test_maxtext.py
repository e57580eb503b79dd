"""MaxText's own input pipeline reads the shards, with the options that docs/trainers.md gives."""

import numpy as np

from tests.helpers import SAMPLE, hub_file, lines_of, unpacked, write_lines
from tests.parity.environments import MAXTEXT
from transforms import load_tokenizer
from transforms.core.ragged import Ragged

MODEL, END, LENGTH = "openai-community/gpt2", 50256, 64
LINES = lines_of(SAMPLE / "train.en")[:40]
FILE_TYPES = {"tfrecord": "tfrecord", "array_record": "arrayrecord", "parquet": "parquet", "megatron": "mmap"}


def test_maxtext_trains_on_every_document_in_each_format(build, tmp_path):
    MAXTEXT.python()
    tokenizer = load_tokenizer(hub_file(MODEL))
    documents = [[*ids, END] for ids in tokenizer.encode(Ragged.of_text(LINES)).tolist()]
    flags = ["--task=lm", f"--input={write_lines(tmp_path / 'a.txt', LINES)}", f"--vocab=hf:{MODEL}", "--num_shards=2"]
    shared = [
        *("dataset_type=grain", "tokenize_train_data=false"),
        *("tokenizer_type=huggingface", f"tokenizer_path={MODEL}", f"max_target_length={LENGTH}"),
        *("per_device_batch_size=1", f"base_output_directory={tmp_path}/runs"),
    ]
    request = {}
    for name, file_type in FILE_TYPES.items():
        if name == "megatron":
            built = build(*flags, "--output_format=megatron", "--no_shuffle")
            files = [f"grain_train_files={built.folder}/train", f"mmap_eod_id={END}", "enable_data_shuffling=false"]
        else:
            built = build(*flags, f"--output_format={name}", "--layout=huggingface", f"--sequence_length={LENGTH}")
            files = [f"grain_train_files={built.folder}/train/*.{name}", "train_data_columns=[input_ids]"]
        request[name] = [*shared, f"grain_file_type={file_type}", *files]

    for name, batches in MAXTEXT.run("maxtext_input.py", request).items():
        rows = {feature: np.concatenate([batch[feature] for batch in batches]) for feature in batches[0]}
        if name == "megatron":
            joined = np.concatenate(documents)
            assert rows["inputs"].ravel().tolist() == joined[: len(joined) // LENGTH * LENGTH].tolist()
        else:
            assert sorted(unpacked(rows["inputs"], rows["inputs_segmentation"])) == sorted(documents), name
        has_loss = rows["targets_segmentation"][:, :-1] > 0
        assert has_loss.mean() > 0.6 and (rows["targets"][:, :-1] == rows["inputs"][:, 1:])[has_loss].all()
