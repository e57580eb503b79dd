"""The serving graph against the shards."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.core.protobuf import saved_model_pb2

from beam_pipeline.dataset.preprocessing import Preprocessing
from beam_pipeline.publishing.manifest import require_manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.serving import features as serving_text
from beam_pipeline.serving import launcher, template
from tests.helpers import (
    DATA,
    SAMPLE,
    SAMPLE_VOCABULARIES,
    THOROUGH,
    assert_same_records,
    lines_of,
    ntrex_lines,
    replacing,
    tree_of,
    write_lines,
)
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.serving import features as serving_features
from transforms.serving.wire_format import replace_strings
from transforms.tasks.bert import Bert
from transforms.tokenizers.templates import TAG, SegmentedTemplate
from transforms.tokenizers.wordpiece import WordPiece

SERVE = """
import json, sys, numpy as np, tensorflow as tf, tensorflow_text, tensorflow_transform as tft
for folder in sys.argv[1:]:
    rows = json.load(open(folder + "/rows.json"))
    output = tft.TFTransformOutput(folder)
    served = output.transform_raw_features({side: tf.constant(texts) for side, texts in rows.items()})
    records = next(iter(tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(folder + "/train/*"))).batch(10**6)))
    stored = tf.io.parse_example(records, output.transformed_feature_spec())
    features = json.load(open(folder + "/manifest.json"))["features"]
    assert stored.keys() == served.keys() == features.keys() - {"label_ids", "row_ids"}, folder
    for name in stored:
        np.testing.assert_array_equal(served[name], stored[name], err_msg=f"{folder} {name}")
    loaded = tf.saved_model.load(folder + "/transform_fn")
    direct = loaded.transform_fn({side: tf.constant(texts) for side, texts in rows.items()})
    assert all(np.array_equal(direct[name], stored[name]) for name in stored), folder
    if any(name.startswith("encoder") for name in stored):
        alone = output.transform_raw_features({name: tf.constant(rows[name]) for name in rows if name != "target"})
        assert alone and all(name.startswith("encoder") and np.array_equal(alone[name], stored[name]) for name in alone)
    if "corpus" in rows:
        try:
            output.transform_raw_features({side: tf.constant(["nowhere"]) for side in rows})
            raise SystemExit("an unknown corpus passed")
        except tf.errors.InvalidArgumentError as error:
            assert "The corpus must be one of" in str(error) and "nowhere" in str(error)
assert not {"beam_pipeline", "transforms"} & set(sys.modules)
print("checked", len(sys.argv) - 1)
"""
ODD = [
    "z\u030c ﬁ ①\xad x\u3000y",
    "ΟΔΟΣ ΟΔΟΣ. Σ aΣ'b İSTANBUL ẞ \U00010570",
    "a\0b [START] </s> <eos>",
    "10\xa0km\u2028x\ty",
    "\u200d",
    "dlouhé " * 99,
]


def serve(tmp_path, rows, builts):
    """Check each build's graph on the raw rows. `rows` may also be a list, with those of each build."""
    for built, own in zip(builts, rows if isinstance(rows, list) else [rows] * len(builts), strict=True):
        (built.folder / "rows.json").write_text(json.dumps(own))
    moved = [str(built.folder.rename(tmp_path / f"moved{n}")) for n, built in enumerate(builts)]
    ended = subprocess.run([sys.executable, "-c", SERVE, *moved], cwd=tmp_path, capture_output=True, text=True)
    assert ended.stdout.strip() == f"checked {len(moved)}", ended.stderr[-3000:]


def test_raw_strings_become_the_ids_in_the_shards_after_a_move_and_without_our_package(build, tmp_path, monkeypatch):
    sources = lines_of(SAMPLE / "train.cs") + ODD + (ntrex_lines()[::7] if DATA.is_dir() else [])
    rows = {"source": [row.removeprefix("\ufeff") for row in sources]}
    rows["target"] = [f"{row} {row[:9][::-1]}" for row in reversed(rows["source"])]  # It gets another vocabulary.
    flags = [f"--{side}={write_lines(tmp_path / side, texts)}" for side, texts in rows.items()]
    variants = [
        ["--tokenizer=wordpiece", "--lowercase", "--normalize=nfkc", "--fold_spaces", "--vocab_size=5000"],
        ["--tokenizer=sentencepiece", "--lowercase", "--layout=seqio", "--end_source", "--vocab_size=5000"],
        ["--vocab_size=5000"],
        ["--tokenizer=char", "--lowercase", "--vocab_size=900"],
        ["--tokenizer=byte", "--sequence_length=200"],
    ]
    flags += ["--no_shuffle", "--overlong=truncate", "--allow=lost_text"]
    builts = [build(*flags, *more, serving=True) for more in variants]

    # New vocabularies need no process of their own, and do not mix with the others when one process loads them all.
    smaller = "--vocab_size=4500" if DATA.is_dir() else "--vocab_size=600"  # The public text has far more characters.
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "false")
        builts += [build(*flags, *replacing(more, smaller), serving=True) for more in variants[:2]]
    for traced, filled in zip(builts[:2], builts[5:], strict=True):
        assert tree_of(traced.folder / "tokenizers") != tree_of(filled.folder / "tokenizers")
    serve(tmp_path, rows, builts)


def test_a_packed_datasets_graph_gives_a_row_as_if_packed_alone_and_is_exported_once(build, tmp_path, monkeypatch):
    rows = {"source": ["Good morning"], "target": ["Dobré ráno"]}
    flags = [*(f"--{side}={write_lines(tmp_path / side, texts)}" for side, texts in rows.items()), *SAMPLE_VOCABULARIES]
    first = build(*flags, "--pack", "--layout=seqio", serving=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "false")
        second = build(*flags, "--pack", "--layout=seqio", "--seed=1", serving=True)
        assert "--no_serving_graph skips it" in build(*flags, "--sequence_length=5", serving=True, status=1).err
    assert tree_of(first.folder / "transform_fn") == tree_of(second.folder / "transform_fn")
    serve(tmp_path, rows, [second])


def check(tmp_path, rows, builts):
    """Check the exported graphs if there is time for that, and otherwise the function that they are traced from."""
    if THOROUGH:
        serve(tmp_path, rows, builts)
        return
    for built, own in zip(builts, rows, strict=True):
        manifest = require_manifest(str(built.folder))
        preprocessing = Preprocessing.of(manifest, load_tokenizers(str(built.folder), manifest))
        assert sorted(serving_text.input_names(preprocessing)) == sorted(own)
        served = serving_text.preprocessing_fn(preprocessing)({name: tf.constant(own[name]) for name in own})
        assert_same_records(served, {name: each for name, each in built.records().items() if name != "label_ids"})


def test_the_graph_gives_each_row_its_corpus_tags_and_templates_also_after_an_append(build, tmp_path):
    rows = {"source": [], "target": [], "corpus": []}
    corpora = [
        {"name": "plain"},
        {"name": "tagged", "tag": "<2cs>", "target_tag": "<cs>", "source_template": "TO {{Czech}}: {source}\xa0!"},
        {"name": "later", "tag": "<2de>", "target_template": "{target} = {source}"},
    ]
    for number, corpus in enumerate(corpora):
        for side, language in (("source", "en"), ("target", "cs")):
            texts = [*lines_of(SAMPLE / f"valid.{language}")[number::9], ODD[-1]]
            corpus[side] = str(write_lines(tmp_path / f"{corpus['name']}.{language}", texts))
            rows[side] += texts
        rows["corpus"] += [corpus["name"]] * len(texts)
    flags = [f"--config={tmp_path}/c.yaml", "--no_shuffle", "--lowercase", "--fold_spaces", "--spare_tags=1"]
    flags += ["--mix_on_read", "--append", "--overlong=truncate", "--tokenizer=wordpiece", "--allow=lost_text"]
    (tmp_path / "c.yaml").write_text(json.dumps({"corpora": corpora[:2]}))
    built = build(*flags, serving=THOROUGH)
    (tmp_path / "c.yaml").write_text(json.dumps({"corpora": corpora}))
    if THOROUGH:
        shutil.copytree(built.folder, tmp_path / "copy")
        assert "refuses the corpora that are newer" in build(*flags, output=tmp_path / "copy").out
    check(tmp_path, [rows], [build(*flags, output=built.folder, serving=THOROUGH)])


def test_bert_and_lm_have_graphs_too(build, tmp_path):
    sides = {"source": lines_of(SAMPLE / "valid.en"), "target": [*reversed(lines_of(SAMPLE / "valid.cs"))]}
    source, target = (f"--{side}={write_lines(tmp_path / side, texts)}" for side, texts in sides.items())
    labels = f"--label_file={write_lines(tmp_path / 'labels', ['yes', 'no'] * 15)}"
    text = {"text": sides["source"]}
    cases = [
        (
            sides,
            [
                "--task=bert",
                source,
                target,
                labels,
                "--sequence_length=24",
                "--source_tag=<a>",
                "--tokenizer=wordpiece",
            ],
        ),
        (text, ["--task=lm", source, "--sequence_length=40", "--overlong=truncate", "--text_template=Q: {text}"]),
    ]
    if THOROUGH:
        one = f"--source={write_lines(tmp_path / 'one', ['Good morning'])}"
        cases += [
            ({"source": sides["source"]}, ["--task=bert", source, "--sequence_length=12"]),
            (sides, ["--task=bert", source, target, f"--vocab={SAMPLE}/vocab.en", "--sequence_length=31",
                     "--start_token=[START]", "--end_token=[END]", "--allow=lost_text"]),
            (text, ["--task=lm", source, "--tokenizer=sentencepiece", "--vocab_size=99", "--layout=seqio"]),
            ({"text": ["Good morning"]}, ["--task=lm", one, "--tokenizer=byte", "--pack"]),
        ]  # fmt: skip
    builts = [build(*flags, "--no_shuffle", serving=THOROUGH) for _, flags in cases]
    check(tmp_path, [rows for rows, _ in cases], builts)
    without = build("--task=lm", source, "--layout=huggingface", serving=True)
    assert "no serving graph: the task lm has none with these flags" in without.out


@given(
    st.lists(st.tuples(*[st.lists(st.integers(5, 99), min_size=1, max_size=9)] * 2), min_size=1, max_size=4),
    st.integers(3, 9),
    st.booleans(),
)
@settings(max_examples=200 if THOROUGH else 10)
def test_a_pair_is_cut_and_segmented_as_in_the_shards(pairs, room, has_code):
    task = Bert(dict.fromkeys(("source", "target"), WordPiece(b"[PAD]\n[UNK]\n[CLS]\n[SEP]")), sequence_length=20)
    task.segmented_template = SegmentedTemplate((2,), (3, 3), (3, TAG if has_code else 4), (0, 0, 0, 1, 1, 2, 2))
    task.templates, task.room = {"source": task.segmented_template.around}, room
    ids = dict(zip(("source", "target"), map(list, zip(*pairs, strict=True)), strict=True))
    task.tagged_ids = lambda _: Table({side: Ragged.of(rows) for side, rows in ids.items()})
    stored = task.lay_out(task.examples(None), seed=None)
    framed = task.serving_sequences({side: tf.ragged.constant(rows, tf.int64) for side, rows in ids.items()})
    served = serving_features.records(task.layout, framed, task.special_ids, task.length)
    assert_same_records(served, {name: column.to_array() for name, column in stored.items()})


def test_a_cached_template_that_is_cut_off_counts_as_missing(tmp_path):
    path = tmp_path / "cache" / "key.zip"
    launcher._write_cached(path, {"transform_fn/saved_model.pb": b"graph"})
    assert launcher._read_cached(path) == {"transform_fn/saved_model.pb": b"graph"}
    path.write_bytes(path.read_bytes()[:40])
    assert launcher._read_cached(path) is None


def test_a_model_that_both_sides_share_is_exchanged_once():
    traced = {"transform_fn/saved_model.pb": b"\x0a\x03old\x12\x03old"}
    empty = template.without_vocabularies(traced, {"source": b"old", "target": b"old"})
    filled = template.with_vocabularies(empty, {"source": b"newer", "target": b"newer"})
    assert filled == {"transform_fn/saved_model.pb": b"\x0a\x05newer\x12\x05newer"}


@given(st.lists(st.binary(max_size=300), min_size=2, max_size=2))
def test_strings_are_replaced_as_the_protobuf_library_would(models):
    def saved_model(first, second):
        message = saved_model_pb2.SavedModel(saved_model_schema_version=300)
        node = message.meta_graphs.add().graph_def.library.function.add().node_def.add(name="first")
        node.attr["a"].s = first
        node.attr["b"].f = 0.5
        node.attr["c"].tensor.string_val.extend([second, b"other", first])
        return message.SerializeToString(deterministic=True)

    replacements = {b"<one>": models[0], b"<two>": models[1]}
    assert replace_strings(saved_model(b"<one>", b"<two>"), replacements) == saved_model(*models)


def test_every_code_point():
    rows = [
        f"aΣ{chr(code)}b {chr(code)}Σ"
        for code in range(0x110000)
        if not 0xD800 <= code < 0xE000 and (code < 0x32000 or code >> 12 == 0xE0)
    ]
    tokenizer = WordPiece("[UNK]\na\n\nb\n##b\n##σ\n##ς\nσ\na\n\n##".encode(), lowercase=True)
    ours, served = tokenizer.encode(Ragged.of_text(rows)), serving_text.encode(tf.constant(rows), tokenizer, name="t")
    np.testing.assert_array_equal(served.row_lengths(), ours.lengths)
    np.testing.assert_array_equal(served.flat_values, ours.values)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.text("ΣσaA İ'.\u0301ʰȺ\U00010570", max_size=8), min_size=1, max_size=6))
def test_lower_casing_is_pythons(rows):
    assert [row.decode() for row in serving_text.lower(tf.constant(rows)).numpy()] == [row.lower() for row in rows]
