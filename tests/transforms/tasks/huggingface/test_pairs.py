"""translation and bert in the layout of transformers. tests/parity compares their ids and losses with transformers'."""

import pytest

from beam_pipeline import open_dataset
from tests.helpers import digits_vocabulary, replacing, write_lines


def flags_for(tmp_path, task, rows, name="rows"):
    """The digit d is id 4 + d. The start token is 2, and the end token 3."""
    path = write_lines(tmp_path / f"{name}.tsv", rows)
    return [f"--task={task}", "--layout=huggingface", f"--input={path}", f"--vocab={digits_vocabulary(tmp_path)}"]


def as_lists(batch):
    return {name: values.tolist() for name, values in batch.items()}


def test_each_side_of_a_translation_is_padded_to_its_own_longest_row(every_command, build, tmp_path):
    flags = [*flags_for(tmp_path, "translation", ["source\ttarget", "1 2 3 4 5\t6", "7\t8 9"]), "--no_shuffle"]
    built, planned, inspected, batch = every_command(*flags, "--sequence_length=4", "--overlong=truncate")
    assert as_lists(batch) == {
        "input_ids": [[5, 6, 7, 3], [11, 3, 0, 0]],
        "attention_mask": [[1, 1, 1, 1], [1, 1, 0, 0]],
        "labels": [[10, 3, -100], [12, 13, 3]],
    }
    assert built.counts()["cut"] == 1 and "target  8 9" in inspected
    assert all(candidate["packed"] is None for candidate in planned["candidates"])
    data = open_dataset(built.folder)
    assert data.decode(batch["labels"]) == data.decode([[0, 10, 3, 0], [3, 12, 13, 3]]) == ["6", "8 9"]
    assert "There is no serving graph" in build(*flags, serving=True).out


def test_a_data_loader_gets_padded_batches_without_a_collator(build, tmp_path, torch):
    rows = ["source\ttarget", *(f"{'1 ' * n}\t2" for n in range(1, 7))]
    data = open_dataset(build(*flags_for(tmp_path, "translation", rows)).folder)
    loader = torch.utils.data.DataLoader(data.torch_records(), batch_size=4)
    assert list(map(as_lists, loader)) == list(map(as_lists, data.numpy("train", 4)))
    assert all(record["attention_mask"].all() for record in data.records())
    assert sorted(batch["input_ids"].shape for batch in data.numpy("train", 2, bucket=True)) == [(2, 3), (2, 5), (2, 7)]


def test_bert_has_its_labels_also_after_an_append(every_command, build, command, tmp_path):
    test = write_lines(tmp_path / "test.tsv", ["source\ttarget", "5\t6"])
    flags = flags_for(tmp_path, "bert", ["source\ttarget\tlabel", "1 2\t3\tno", "4\t5\tyes"])
    fields = ["--source_field=source", "--target_field=target", "--no_shuffle"]
    built, _, inspected, batch = every_command(*flags, *fields, f"--test_input={test}")
    assert as_lists(batch) == {
        "input_ids": [[2, 5, 6, 3, 7, 3], [2, 8, 3, 9, 3, 0]],
        "attention_mask": [[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0]],
        "token_type_ids": [[0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]],
        "labels": [0, 1],
    }
    assert "labels  1 (yes)" in inspected
    assert "labels  -100\n  from" in command("inspect", built.folder, "--split=test").out

    night = flags_for(tmp_path, "bert", ["source\ttarget\tlabel", "7\t8\tyes"], name="night")
    build(*night, *fields, "--append", output=built.folder)
    assert next(open_dataset(built.folder).numpy())["labels"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("task", "flag", "message"),
    [
        ("translation", "--pack", "cannot keep packed pairs apart"),
        ("bert", "--pack", "--pack is for --task="),
        ("bert", "--layout=seqio", "--task=bert has no --layout=seqio. Choose keras or huggingface."),
    ],
)
def test_what_no_model_takes_is_refused(refused, tmp_path, task, flag, message):
    assert message in refused(*replacing(flags_for(tmp_path, task, ["source\ttarget", "1\t2"]), flag))
