"""Every feature with every task: it does its work, or is refused with a reason."""

import json

import numpy as np
import pytest
import tensorflow as tf

from beam_pipeline import open_dataset
from tests.helpers import write_lines
from tests.tasks import ALL_AT_ONCE, FORMS, VOCABULARY, input_of
from transforms.tasks.registry import TASKS

# Each flag, the reason that it gives a row of the corpus, and the tasks that refuse it.
DROPS = {
    "--dedup=near": ({"duplicate", "near_duplicate"}, ["distill"]),
    "--max_length=200": ({"too_long"}, []),
    "--max_length_ratio=4": ({"length_ratio"}, ["distill", "lm"]),
    "--drop_untranslated": ({"untranslated"}, ["distill", "lm", "preference"]),
    "--source_language=en": ({"wrong_language"}, []),
    "--max_unknown_share=0.9": ({"unknown_share"}, []),
}
REFUSED = {
    **{flag: tasks for flag, (_, tasks) in DROPS.items()},
    "--decontaminate": ["distill"],
    "--pack": ["bert", "distill", "preference"],
    "--overlong=truncate": ["preference"],
    "--chat_turns=last": ["preference", "lm"],
    "--layout=seqio": ["bert", "distill", "chat"],
    "--end_source": ["bert", "distill", "lm"],
    "--overlong=split": ["translation", "bert", "distill"],
    "--label_field=label": ["translation", "distill", "lm"],
    "--target_language=cs": ["distill", "lm"],
}


@pytest.mark.parametrize("task", TASKS)
def test_each_cleaning_flag_drops_its_rows(build, tmp_path, task):
    flags = {flag: reasons for flag, (reasons, refusing) in DROPS.items() if task not in refusing}
    built = build(*input_of(task, tmp_path), *VOCABULARY, *flags, *["--overlong=truncate"] * (task != "preference"))
    assert built.counts()["dropped"].keys() >= set().union({"empty"}, *flags.values())
    short = build(
        *input_of(task, tmp_path),
        *VOCABULARY,
        "--min_length=2",
        "--length_unit=word",
        "--overlong=drop",
        *(["--sequence_length=256"] if task in ("chat", "preference") else []),
    )
    assert short.counts()["dropped"].keys() == {"empty", "too_short", "too_long"}


@pytest.mark.parametrize(("task", "flag"), [(task, flag) for flag, tasks in REFUSED.items() for task in tasks])
def test_what_a_task_cannot_do_is_refused_by_name(refused, command, tmp_path, task, flag):
    flags = [*input_of(task, tmp_path), *VOCABULARY, flag]
    message = refused(*flags)
    assert flag.partition("=")[0] in message and message.endswith(command("plan", *flags, status=2).err)


@pytest.mark.parametrize("task", TASKS)
def test_all_features_at_once_over_two_nights(build, command, tmp_path, task):
    flags = [*input_of(task, tmp_path), *(flag for flag in ALL_AT_ONCE[task] if flag != "--decontaminate"), "--append"]
    flags.append("--allow=mostly_dropped")  # The second night's rows are long.
    built = build(*flags)
    before = built.counts()["examples"]
    input_of(task, tmp_path, night=2)
    assert json.loads(command("plan", *flags, "--json", f"--output={built.folder}").out)["rows"]["train"] == 20
    build(*flags, output=built.folder)
    assert built.counts()["read"] + built.counts("valid")["read"] == 149 and built.counts()["examples"] > before
    assert len(next(iter(built.records().values()))) == built.counts()["records"]
    assert "record 2" in command("inspect", built.folder, "--split=valid").out
    command("verify", built.folder)


@pytest.mark.parametrize("tokenizer", ["wordpiece", "sentencepiece", "alnum", "char", "byte"])
@pytest.mark.parametrize("task", TASKS)
def test_every_tokenizer_that_needs_no_file(build, tmp_path, task, tokenizer):
    flags = [f"--tokenizer={tokenizer}", "--no_shuffle", "--sequence_length=200"]
    flags += ["--vocab_size=900"] * (tokenizer != "byte")
    data = open_dataset(build(*input_of(task, tmp_path), *flags).folder)
    batch = next(data.numpy("train", 1))
    batch = {"token_ids": batch["input_ids"]} if task in ("chat", "preference") else batch[0]
    ids = (
        batch
        if task == "lm"
        else batch[0]
        if task == "distill"
        else batch.get("token_ids", batch.get("encoder_inputs"))
    )
    first = json.loads(next(tmp_path.glob("*.jsonl")).read_text().splitlines()[0])
    first = first.get("source") or first["prompt"]
    assert data.decode(ids[0], "source").replace(" ", "").startswith(first.replace(" ", ""))


@pytest.mark.parametrize("task", ["translation", "bert", "lm"])
def test_weighted_corpora(build, tmp_path, task):
    path = input_of(task, tmp_path)[1].partition("=")[2]
    config = write_lines(tmp_path / "c.yaml", [f"corpora: [{{name: a, weight: 2, input: '{path}'}}]"])
    counts = build(f"--task={task}", f"--config={config}", *VOCABULARY, "--overlong=truncate").counts()
    tokens = sum(counts["filled"].values())
    assert counts["corpora"] == {"a": {"examples": 128, "dropped": 1, "repeats": 128, "tokens": tokens}}


@pytest.mark.parametrize(("task", "more"), FORMS)
def test_the_three_readers_give_the_same_batches(torch, build, tmp_path, task, more):
    built = build(*input_of(task, tmp_path), *VOCABULARY, *more, "--sequence_length=32", "--num_shards=2")
    data, other_form = open_dataset(built.folder), {"bert": {"stacked": True}, "distill": {}}.get(task, {"masks": True})
    for options in ({}, {"bucket": True, "shuffle": True, **other_form}):
        expected = list(data.numpy("train", 8, **options))
        assert sum(len(tf.nest.flatten(batch)[0]) for batch in expected) == built.counts()["records"]
        for reader in (data.tensorflow, data.torch):
            batches = list(reader("train", 8, **options))
            tf.nest.assert_same_structure(batches, expected)
            for found, wanted in zip(tf.nest.flatten(batches), tf.nest.flatten(expected), strict=True):
                np.testing.assert_array_equal(np.asarray(found), wanted, strict=True)
