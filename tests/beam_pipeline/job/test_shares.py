"""A corpus's share and --token_budget. The tokens are counted in the records, as TensorFlow reads them."""

import json
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest

from beam_pipeline import WriteDataset
from beam_pipeline.planning import sampling
from tests.helpers import PROJECT, Built, lines_of, thorough, tree_of, write_lines
from tests.interrupting import counted_work, killed_while_writing
from tests.mixing import ROWS, config, corpus, text_of, tokens_in, vocabulary, with_shares
from tests.tasks import PAIRS, input_of
from transforms.core.dataset_files import QUOTAS_CHECKPOINT

SHARES = {"a": 60, "b": 20, "c": 20}
RUNNING = {"task": "lm", "concatenate": True, "sequence_length": 16}


def slow(*values):
    return pytest.param(*values, marks=thorough)


def counted(built, features):
    if not features:
        return tokens_in(np.fromfile(path, np.uint16) for path in built.shards())
    records = built.records()
    return tokens_in(records[name] for name in features)


def stated(built):
    return [own["tokens"] for own in built.counts()["corpora"].values()]


def codes(built):
    return {finding["code"]: finding["message"] for finding in built.manifest["findings"]}


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        (RUNNING, ["targets"]),
        ({"task": "lm", "output_format": "megatron"}, []),
        ({"pack": True, "sequence_length": 48, "valid_fraction": 0.2}, ["encoder_inputs", "decoder_targets"]),
        ({"task": "lm", "sequence_length": 16, "layout": "huggingface"}, ["input_ids"]),
        slow(RUNNING | {"layout": "huggingface", "num_shards": 3}, ["input_ids"]),
        slow(RUNNING | {"layout": "seqio"}, ["decoder_target_tokens"]),
        slow({"task": "lm", "pack": True, "sequence_length": 80}, ["targets"]),
        slow({"sequence_length": 32, "overlong": "truncate", "dedup": "exact"}, ["encoder_inputs", "decoder_targets"]),
    ],
)
def test_shares_and_budget_are_met_in_the_records(build, tmp_path, settings, features):
    built = build(config(tmp_path, with_shares(tmp_path, **SHARES), **settings), "--token_budget=20000")
    tokens = counted(built, features)
    assert tokens == pytest.approx([12_000, 4000, 4000], rel=0.01)
    assert stated(built) == pytest.approx(tokens, abs=5) and sum(stated(built)) == tokens.sum()
    assert "One epoch of train holds c " in codes(built)["repeated_corpus"] and "share" not in codes(built)
    assert f"{stated(built)[2]:,}" in (built.folder / "report.html").read_text()


@pytest.mark.parametrize("task", ["chat", slow("preference"), slow("bert")])
def test_every_task_counts_what_its_records_hold(build, tmp_path, task):
    flags = [*input_of(task, tmp_path), f"--vocab={PROJECT}/tests/released/model", "--sequence_length=256"]
    records = build(*flags, "--layout=huggingface", "--token_budget=30000", "--allow=lost_text").records()
    tokens = sum((ids >= 0).sum() for name, ids in records.items() if name.endswith("_ids") and "type" not in name)
    assert tokens == pytest.approx(30_000, rel=0.01)


def test_without_a_budget_no_row_is_left_out_and_plan_says_the_same(build, command, tmp_path, monkeypatch):
    given = config(tmp_path, with_shares(tmp_path, **SHARES), **RUNNING)
    built = build(given)
    tokens = counted(built, ["targets"])
    assert tokens / tokens.sum() == pytest.approx([0.6, 0.2, 0.2], rel=0.01) and not built.counts()["dropped"]
    own = {name: sum(len(text_of(name, row).split()) + 1 for row in range(rows)) for name, rows in ROWS.items()}
    assert f"c {own['b'] / own['c']:.2f} times" in built.out
    planned = json.loads(command("plan", given, "--json").out)
    assert {name: each["tokens"] for name, each in planned["corpora"].items()} == own
    assert [each["token_share"] for each in planned["corpora"].values()] == pytest.approx([0.6, 0.2, 0.2])
    assert codes(built)["repeated_corpus"] in planned["notes"]
    monkeypatch.setattr(sampling, "COUNTED_BYTES", 1000)
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 100_000)
    sampled = json.loads(command("plan", given, "--json").out)
    assert not sampled["is_counted"]
    assert {name: each["tokens"] for name, each in sampled["corpora"].items()} == pytest.approx(own, rel=0.15)


def test_a_budget_scales_the_weights_or_a_single_input(build, tmp_path):
    corpora = [corpus(tmp_path, "a"), corpus(tmp_path, "b", weight=0.5), corpus(tmp_path, "c", weight=0)]
    whole, part = (build(config(tmp_path, corpora, **RUNNING), *more) for more in ([], ["--token_budget=4000"]))
    assert stated(part) == pytest.approx(np.array(stated(whole)) * 4000 / sum(stated(whole)), rel=0.1)
    assert counted(part, ["targets"]).sum() == pytest.approx(4000, rel=0.01)
    flags = ["--task=lm", f"--input={corpora[1]['input']}", f"--vocab={vocabulary(tmp_path)}", "--token_budget=2000"]
    alone = build(*flags, "--valid_fraction=0.1")
    assert counted(alone, ["targets"]).sum() == pytest.approx(2000, rel=0.01)
    assert alone.counts()["dropped"].keys() == {"sampled_out"} and not alone.counts("valid")["dropped"]


def test_the_bytes_depend_neither_on_workers_nor_on_an_interruption(build, shrink, tmp_path):
    flags = [config(tmp_path, with_shares(tmp_path, **SHARES), **RUNNING), "--token_budget=9000", "--num_shards=3"]
    expected = build(*flags)
    for loses_counts in (False, True):
        with killed_while_writing(after_shards=1):
            folder = build(*flags, status=1).folder
        (checkpoint,) = folder.rglob(QUOTAS_CHECKPOINT)
        if loses_counts:
            checkpoint.unlink()
        with counted_work() as work:
            build(*flags, output=folder)
        assert tree_of(folder) == tree_of(expected.folder) and (work == {"shards": 2}) != loses_counts
    shrink()
    rebuilt = Built(tmp_path / "rebuilt")
    build(f"--config={expected.folder}/manifest.json", "--direct_num_workers=3", output=rebuilt.folder)
    assert rebuilt.hashes() == expected.hashes()


def test_write_dataset_counts_the_tokens_too(tmp_path):
    corpora = [{"name": name, "share": share} for name, share in SHARES.items()]
    keywords = RUNNING | {"corpora": corpora, "token_budget": 9000, "vocab": vocabulary(tmp_path)}
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = {name: pipeline | name >> beam.Create([text_of(name, n) for n in range(ROWS[name])]) for name in ROWS}
        _ = rows | WriteDataset(tmp_path / "out", **keywords)
    assert counted(Built(tmp_path / "out"), ["targets"]) == pytest.approx([5400, 1800, 1800], rel=0.01)


def test_written_shares_take_no_more_training_rows_but_held_out_ones(build, tmp_path):
    corpora = with_shares(tmp_path, a=1, c=1)
    built = build(config(tmp_path, corpora, **RUNNING))
    grown = [corpora[0] | {"input": [corpora[0]["input"], corpus(tmp_path, "a", range(700, 710))["input"]]}, corpora[1]]
    refusal = build(config(tmp_path, grown, **RUNNING), "--append", output=built.folder, status=2).err
    assert "The shares cannot hold" in refusal and "--mix_on_read" in refusal
    before = built.hashes()["train"]
    corpora[0]["valid_input"] = corpus(tmp_path, "a", range(800, 820))["input"]
    build(config(tmp_path, corpora, **RUNNING), "--append", output=built.folder)
    assert built.hashes()["train"] == before and built.counts("valid")["examples"] == 20


def test_a_target_that_whole_rows_cannot_meet_is_reported(build, tmp_path):
    given = config(tmp_path, [corpus(tmp_path, "a", share=1), corpus(tmp_path, "b", range(1), share=1)], task="lm")
    size = len(text_of("b", 0).split())
    message = codes(build(given, f"--token_budget={size * 24 // 10 * 2}"))["share"]
    assert f"b has {2 * size} tokens in place of {size * 24 // 10}" in message


def test_a_share_that_a_reader_cannot_give_is_reported(build, tmp_path):
    corpora = [corpus(tmp_path, "b", share=1), corpus(tmp_path, "a", range(1), share=1)]
    assert "no record of a" in codes(build(config(tmp_path, corpora, **RUNNING), "--mix_on_read"))["share"]


def test_a_target_that_cannot_be_written_is_refused(build, tmp_path):
    corpora = with_shares(tmp_path, a=1, c=1)
    assert "The most is 1,000 times" in build(config(tmp_path, corpora), "--token_budget=9000000", status=2).err
    write_lines(Path(corpora[1]["input"]), lines_of(corpora[0]["input"])[:5])
    built = build(config(tmp_path, corpora, dedup="exact"), status=2)
    assert "c has a share, but none of its rows is left" in built.err and not built.folder.exists()


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ([{"share": 1}, {}], [], "c has no share, and others have one"),
        ([{"share": 0}, {"share": 0}], [], "Every corpus has the share 0"),
        ([{"share": 1}, {"share": -1}], [], "share: '-1' is not a number from 0"),
        ([{"share": 1}, {"share": 1, "weight": 2}], [], "and a weight would too"),
        ([{"share": 1}, {"share": 1}], ["--temperature=2"], "and --temperature would too"),
        ([{}, {}], ["--token_budget=9", "--mix_on_read"], "the number of training steps sets the budget"),
        ([{}, {}], ["--token_budget=9", "--output_format=text"], "stores none"),
    ],
)
def test_settings_that_disagree_are_refused(refused, tmp_path, keys, flags, message):
    corpora = [corpus(tmp_path, name, **own) for name, own in zip("ac", keys, strict=True)]
    assert message in refused(config(tmp_path, corpora), *flags)


def test_a_budget_is_refused_for_documents_of_lines(refused, tmp_path):
    text = write_lines(tmp_path / "text", [english for english, _ in PAIRS])
    assert "--pretraining" in refused("--task=bert", "--pretraining", f"--input={text}", "--token_budget=99")
