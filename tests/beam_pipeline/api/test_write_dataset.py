"""WriteDataset. A build from a file with the same rows is the reference."""

import json
import random
import subprocess
import sys
from collections import Counter

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.typehints import TypeCheckError

import beam_pipeline
from beam_pipeline import InputError, WriteDataset
from beam_pipeline.job import in_pipeline
from beam_pipeline.job.run import BuildRun
from beam_pipeline.publishing import commit
from beam_pipeline.publishing.output import Output
from beam_pipeline.running import shipping
from tests.helpers import PROJECT, SAMPLE, Built, thorough, tree_of, write_lines
from tests.tasks import ALL_AT_ONCE, PAIRS
from transforms import ReadParallelText
from transforms.compat.beam import CachedViews, dumps, loads
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind
from transforms.readers.tables.python_rows import RowEncoder
from transforms.stages import collect
from transforms.stages.base import Gathered
from transforms.tasks.registry import TASKS
from transforms.writers.registry import OUTPUT_FORMATS

VOCABULARY = {"vocab": f"{SAMPLE}/vocab.en", "lowercase": True, "allow": "lost_text"}  # It knows no Czech.
LABELED = [{"sentence": en, "label": "ab"[len(en) % 2]} for en, _ in PAIRS]


def write(folder, rows, *, runner="FnApiRunner", options=(), status="built", **keywords):
    """`rows` is a list, or a dict of lists."""
    with beam.Pipeline(runner, options=CachedViews(list(options))) as pipeline:
        by_key = rows if isinstance(rows, dict) else {"train": rows}
        collections = {key: pipeline | key >> beam.Create(each) for key, each in by_key.items()}
        results = (collections if rows is by_key else collections["train"]) | WriteDataset(folder, **keywords)
        assert_that(results | beam.Map(lambda result: result.status), equal_to([status]))
    return Built(folder)


def from_file(tmp_path, rows, **keywords):
    files = {}
    for split, each in (rows if isinstance(rows, dict) else {"train": rows}).items():
        flag = "input" if split == "train" else f"{split}_input"
        files[flag] = write_lines(tmp_path / f"{split}.jsonl", map(json.dumps, each))
    beam_pipeline.build(output=tmp_path / "reference", no_serving_graph=True, **files, **keywords)
    return Built(tmp_path / "reference")


def leaves(batch):
    if isinstance(batch, dict | tuple):
        return [leaf for part in (batch.values() if isinstance(batch, dict) else batch) for leaf in leaves(part)]
    return [batch.tobytes()]


def records_of(built):
    data = beam_pipeline.open_dataset(built.folder)
    return {
        split: Counter(tuple(leaves(batch)) for batch in data.numpy(split, 1)) for split in built.manifest["splits"]
    }


def assert_same_dataset(written, built):
    """The rows have another order, so the records are compared as multisets."""
    assert records_of(written) == records_of(built)
    assert tree_of(written.folder / "tokenizers") == tree_of(built.folder / "tokenizers")
    for key in ("features", "labels", "settings"):
        assert written.manifest[key] == built.manifest[key]
    for split in built.manifest["splits"]:
        assert written.counts(split)["dropped"] == built.counts(split)["dropped"]
    assert tree_of(written.folder).keys() == tree_of(built.folder).keys()
    beam_pipeline.verify(written.folder)


def test_the_dataset_is_a_builds_and_its_bytes_depend_on_neither_order_nor_bundles_nor_retries(tmp_path, monkeypatch):
    rows = [*PAIRS, *PAIRS[:9]]
    keywords = {"vocab_size": 300, "valid_fraction": 0.2, "decontaminate": True, "max_length_ratio": 3, "num_shards": 2}
    written = write(tmp_path / "one", rows, **keywords)
    assert_same_dataset(written, from_file(tmp_path, rows, **keywords))
    assert sum(split["read"] for split in written.manifest["splits"].values()) == len(rows)
    assert len(written.counts()["dropped"]) > 1

    monkeypatch.setattr(collect, "BATCH_BYTES", 1000)
    random.Random(1).shuffle(rows)
    every_bundle_twice = FnApiRunner(bundle_repeat=1)
    options = ["--direct_num_workers=3", f"--temp_location={tmp_path}/temp"]
    write(tmp_path / "other", rows, runner=every_bundle_twice, options=options, **keywords)
    assert tree_of(tmp_path / "other") == tree_of(tmp_path / "one")
    assert not tree_of(tmp_path / "temp")


def test_a_dict_gives_the_splits_and_labels_are_found_inside_the_pipeline(tmp_path):
    rows = {"train": LABELED[20:], "valid": LABELED[:20]}
    as_rows = {"train": [beam.Row(**row) for row in rows["train"]], "valid": rows["valid"]}
    written = write(tmp_path / "out", as_rows, task="bert", tokenizer="byte")
    assert written.manifest["labels"] == ["a", "b"]
    assert_same_dataset(written, from_file(tmp_path, rows, task="bert", tokenizer="byte"))


def test_a_dataset_is_kept_unless_it_is_overwritten_and_an_append_takes_rows_once(tmp_path):
    folder = tmp_path / "out"
    keywords = {"dedup": "exact", **VOCABULARY}
    write(folder, {"train": PAIRS[:50], "valid": PAIRS[100:110]}, **keywords)
    before = tree_of(folder)
    with pytest.raises(InputError, match="overwrite"):
        write(folder, PAIRS[:49], **keywords)
    with pytest.raises(InputError, match="--seed was 0"):
        _ = beam.Pipeline("FnApiRunner") | beam.Create(PAIRS) | WriteDataset(folder, append=True, seed=1, **keywords)
    assert tree_of(folder) == before

    night = {"train": PAIRS[45:60], "valid": PAIRS[100:110]}
    appended = write(folder, night, append=True, status="appended", **keywords)
    assert (appended.counts()["examples"], appended.counts()["dropped"]) == (60, {"duplicate": 5})
    assert appended.counts("valid")["read"] == 10
    assert {(reject["source"], reject["target"]) for reject in appended.rejects()} == set(PAIRS[45:50])
    after = tree_of(folder)
    write(folder, night["train"][::-1], append=True, status="up_to_date", **keywords)
    assert tree_of(folder) == after

    assert write(folder, PAIRS[:7], overwrite=True, **keywords).counts()["read"] == 7
    assert not (folder / "valid").exists()


def test_the_last_steps_may_be_repeated_after_publishing_has_failed_or_has_succeeded(tmp_path, monkeypatch):
    """Flink does so, since it does not store what passes between them."""
    catch_up, move_all, calls = in_pipeline.State.catch_up, commit._move_all, []
    finish, gathered = BuildRun.finish, Gathered({})

    def noting(state, written):
        calls.append(dumps(state))
        return catch_up(state, written)

    def keeping(run, results, export):
        gathered.by_name.update({**results, in_pipeline.STATE: calls[-1:]})
        return finish(run, results, export)

    def repeat():
        return loads(in_pipeline.publish(in_pipeline.finish_pass(gathered, in_pipeline._finish)))

    def failing(*arguments):
        move_all(*arguments)
        monkeypatch.undo()
        raise OSError("a planted fault")

    monkeypatch.setattr(in_pipeline.State, "catch_up", noting)
    monkeypatch.setattr(BuildRun, "finish", keeping)
    monkeypatch.setattr(commit, "_move_all", failing)
    with pytest.raises(Exception, match="a planted fault"):
        write(tmp_path, PAIRS, **VOCABULARY)
    assert list(tmp_path.glob("train/*")) and not (tmp_path / "manifest.json").exists()
    repeat()
    beam_pipeline.verify(tmp_path)
    published = tree_of(tmp_path)
    assert repeat().outcome.has_run and tree_of(tmp_path) == published


@pytest.mark.parametrize("has_temp_location", [False, True])
def test_a_rerun_with_nothing_to_do_deletes_what_a_stopped_pipeline_left(tmp_path, monkeypatch, has_temp_location):
    def stop(*_, **__):
        raise OSError("stopped")  # Like a kill, this cleans nothing up.

    options = [f"--temp_location={tmp_path}/temp"] * has_temp_location
    with monkeypatch.context() as patch, pytest.raises(Exception, match="stopped"):
        patch.setattr(Output, "clean_up", stop)
        write(tmp_path / "out", PAIRS, options=options, **VOCABULARY)
    left = tree_of(tmp_path)
    dataset = {path: content for path, content in left.items() if not path.startswith(("temp/", "out/.work/"))}
    write(tmp_path / "out", PAIRS, options=options, status="up_to_date", **VOCABULARY)
    assert tree_of(tmp_path) == dataset != left and not (tmp_path / "out/.work").exists()


def test_a_failed_gate_publishes_nothing_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="min_rows=1000"):
        write(tmp_path / "out", PAIRS, min_rows=1000, **VOCABULARY)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"source": "a.en"}, "source is not for WriteDataset: its rows come from the collections"),
        ({"no_shuffle": True}, "has no order"),
        ({"encoding": "cp1250"}, "reads none"),
        ({"sequence_lenght": 9}, "Did you mean sequence_length"),
        ({"vocab": "absent.txt"}, "absent.txt"),
        ({"source_tag": "<2cs>", **VOCABULARY}, "has no token <2cs>"),
        ({"corpora": [{"name": "news"}]}, "named 'train'. Name each one of news, news/valid"),
    ],
)
def test_wrong_keywords_are_refused_before_the_pipeline_runs(tmp_path, keywords, message):
    with pytest.raises(InputError, match=message):
        _ = beam.Pipeline("FnApiRunner") | beam.Create(PAIRS) | WriteDataset(tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_someone_elses_is_refused_before_the_pipeline_runs(tmp_path):
    write_lines(tmp_path / "notes.txt", ["mine"])
    with pytest.raises(InputError, match="files that this job did not write"):
        _ = beam.Pipeline("FnApiRunner") | beam.Create(PAIRS) | WriteDataset(tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: beam.Create([1, 2]), "but got int. Put a beam.Map before"),
        (lambda: beam.Create(["a\tb"]), "needs the source and the target of each row. Make tuples"),
        (lambda: ReadParallelText(f"{SAMPLE}/test.en", f"{SAMPLE}/test.cs"), "takes rows, but got Blocks"),
    ],
)
def test_a_wrong_element_type_is_an_error_when_the_graph_is_built(tmp_path, source, message):
    with pytest.raises(TypeCheckError, match=message):
        _ = beam.Pipeline("FnApiRunner") | source() | WriteDataset(tmp_path)


@thorough
def test_the_wheel_for_a_cluster_has_the_job_and_names_every_library_that_it_imports(tmp_path):
    """The job's libraries are those that it imports beyond what Beam and `transforms` have imported."""
    wheel = shipping.write_wheel(tmp_path, with_job=True)
    code = (
        "import sys, transforms.stages.write, transforms.stages.collect, transforms.stages.learn\n"
        "before = set(sys.modules)\n"
        "import beam_pipeline.api.writing\n"
        "new = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "print(beam_pipeline.__file__, *(name for name in new - sys.stdlib_module_names if name[0] != '_'))"
    )
    printed = subprocess.check_output([sys.executable, "-P", "-c", code], env={"PYTHONPATH": str(wheel)}, cwd=PROJECT)
    origin, *imported = printed.decode().split()
    assert origin.startswith(str(wheel))
    shipped = {
        name.partition(".")[0].removeprefix("pyyaml") or "yaml" for name in shipping.WORKER_NEEDS + shipping.JOB_NEEDS
    }
    assert set(imported) - {"beam_pipeline", "transforms"} <= shipped


@thorough
@pytest.mark.parametrize(
    ("rows", "keywords"),
    [
        (
            [en for en, _ in PAIRS],
            {"task": "lm", "layout": "huggingface", "tokenizer": "sentencepiece", "vocab_size": 300},
        ),
        ([(row["sentence"], row["label"]) for row in LABELED], {"task": "bert", "vocab_size": 300}),
        ([(en, cs) for en, cs in PAIRS], {"task": "bert", "vocab_size": 300, "max_length_ratio": 3}),
        (PAIRS, {"clean": "all", "source_language": "en", "normalize": "nfkc", "shared_vocab": True}),
        (
            [{"pair": {"cs": cs, "en": en}, "score": len(en) / 100} for en, cs in PAIRS],
            {
                "source_template": "Czech: {pair.en}",
                "target_field": "pair.cs",
                "score_field": "score",
                "min_score": 0.5,
            },
        ),
    ],
)
def test_every_kind_of_row_and_task_gives_what_a_build_gives(tmp_path, rows, keywords):
    assert_same_dataset(write(tmp_path / "out", rows, **keywords), from_file(tmp_path, rows, **keywords))


def as_keywords(flags):
    return {name[2:]: value or True for name, _, value in (flag.partition("=") for flag in flags)}


def conversation(question, answer):
    return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}


def is_short(source, target):
    return len(source) < 80


_TABLE = [{"source": en, "target": cs, "text": en, "label": "ab"[len(en) % 2]} for en, cs in PAIRS]
_PREFERENCES = [{"prompt": en, "chosen": cs, "rejected": "Ne."} for en, cs in PAIRS]
_ON_BYTES = {"task": "lm", "tokenizer": "byte", "sequence_length": 32}
_FORMS = {
    **{
        task: (_PREFERENCES if task == "preference" else _TABLE, {"task": task, **as_keywords(ALL_AT_ONCE[task])})
        for task in TASKS
        if not TASKS.load(task).fields.has(Kind.VECTOR)
    },
    **{
        name: (_TABLE, {"task": "lm", "output_format": name, "valid_fraction": 0.2, **more})
        for name, more in (
            dict.fromkeys(OUTPUT_FORMATS, _ON_BYTES) | {"text": {}, "megatron": {"tokenizer": "byte"}}
        ).items()
    },
    "messages": ([conversation(*pair) for pair in PAIRS], {"task": "chat", "tokenizer": "byte"}),
    "concatenate": (_TABLE, {**_ON_BYTES, "concatenate": True}),
    "row_ids": (_TABLE, {"row_ids": True, "test_fraction": 0.2, **VOCABULARY}),
    "functions": (_TABLE, {"filter": is_short, "rewrite": {"shout": lambda source, target: {"target": f"{target}!"}}}),
}


@thorough
@pytest.mark.parametrize("form", _FORMS)
def test_the_shards_are_those_of_a_build_from_the_sorted_rows(tmp_path, form):
    rows, keywords = _FORMS[form]
    keys = keys_of(hashes_of(Ragged.of_text(RowEncoder().encode(row)[0] for row in rows)))
    built = from_file(tmp_path, [rows[number] for number in keys.argsort()], **keywords)
    written = write(tmp_path / "out", rows, **keywords)
    assert written.manifest["splits"] == built.manifest["splits"] and built.counts()["examples"] > 50
    assert written.reasons() == built.reasons()
    assert tree_of(written.folder).keys() == tree_of(built.folder).keys()
    beam_pipeline.verify(written.folder)


@thorough
def test_embeddings_bring_their_captions_or_are_joined_to_them_by_id(tmp_path):
    rows = [{"id": n, "text": en, "embedding": [n, 0.5]} for n, (en, _) in enumerate(PAIRS[:30])]
    keywords = {"task": "distill", "sequence_length": 96, **VOCABULARY}
    whole = write(tmp_path / "whole", {"train": rows[5:], "valid": rows[:5]}, **keywords)
    vectors = [{"id": row["id"], "embedding": row["embedding"]} for row in rows]
    captions = [{"id": row["id"], "text": row["text"]} for row in rows]
    joined = write(tmp_path / "joined", {"train": vectors[5:], "valid": vectors[:5], "captions": captions}, **keywords)
    assert records_of(whole) == records_of(joined) and whole.counts()["examples"] == 25
    data = beam_pipeline.open_dataset(whole.folder)
    for (ids, _), embedding in data.numpy("valid", 1):
        assert data.decode(ids[0], side="text")[:3] == rows[int(embedding[0, 0])]["text"].lower()[:3]
    with pytest.raises(InputError, match='Give every row a field "id"'):
        write(tmp_path / "no_ids", [{"text": "A dog.", "embedding": [1.0]}], **keywords)


@thorough
def test_each_corpus_is_a_collection(tmp_path):
    corpora = [{"name": "en-cs", "tag": "<2cs>"}, {"name": "cs-en", "tag": "<2en>", "weight": 2}]
    rows = {"en-cs": PAIRS[:40], "cs-en": [pair[::-1] for pair in PAIRS[40:60]], "en-cs/valid": PAIRS[60:70]}
    written = write(tmp_path / "out", rows, corpora=corpora, shared_vocab=True, vocab_size=300, overlong="truncate")
    counts = written.counts()["corpora"]
    assert (counts["en-cs"]["examples"], counts["cs-en"]["repeats"], written.counts("valid")["read"]) == (40, 20, 10)


@thorough
def test_an_empty_collection_is_an_error_that_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="got no rows for valid"):
        write(tmp_path / "out", {"train": PAIRS, "valid": []}, **VOCABULARY)
    assert not (tmp_path / "out").exists()
