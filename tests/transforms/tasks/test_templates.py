"""Templates and tags in the records, and what a stored dataset keeps of them."""

import json
import shutil

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, lines_of, write_lines
from tests.transforms.tasks.laying_out import records_of
from tests.transforms.tokenizers.models import (
    CS,
    DE,
    EN,
    END,
    MBART,
    PAD,
    ROBERTA,
    START,
    TURN_END,
    A,
    B,
    C,
    save_model,
    template,
)  # fmt: skip
from transforms import load_tokenizer
from transforms.core.errors import InputError

PAIR = {"source": ["a b"], "target": ["c"]}
CHAT = {"eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
TAGS = ["--source_tag=en_XX", "--target_tag=cs_CZ"]


@pytest.fixture
def corpus(tmp_path):
    """Return flags for one pair, and for any that `add_night` adds."""
    add_night(tmp_path, 1)
    return [f"--source={tmp_path}/night*.en", f"--target={tmp_path}/night*.cs", "--sequence_length=8", "--no_shuffle"]


def add_night(folder, night):
    write_lines(folder / f"night{night}.en", ["a b" + " " * night])
    write_lines(folder / f"night{night}.cs", ["c"])


def stored(built, name, split="train"):
    """Return a feature's rows without their padding."""
    batch = next(open_dataset(built.folder).numpy(split, 99))
    features = batch[0] | {"targets": batch[1]} if isinstance(batch, tuple) else batch
    return [[token for token in row if token != PAD] for row in features[name].tolist()]


@pytest.mark.parametrize(
    ("processor", "named", "ids", "segments"),
    [
        (ROBERTA, {}, [START, A, B, END, END, C, END], [0] * 7),
        (ROBERTA, {"end": "</s>"}, [START, A, B, END, C, END, PAD], [0, 0, 0, 0, 1, 1, 0]),
        (
            {"type": "Sequence", "processors": [template("$A </s> <s>:2", "$A </s> $B:1 </s>:1 <s>:2")]},
            {},
            [A, B, END, C, END, START, PAD],
            [0, 0, 0, 1, 1, 2, 0],
        ),
    ],
)
def test_bert_writes_the_pair_template_of_the_model(processor, named, ids, segments, tmp_path):
    tokenizer = load_tokenizer(save_model(tmp_path, processor))
    records = records_of("bert", tokenizer, PAIR, sequence_length=7, special_tokens=named)
    assert (records["input_ids"], records["segment_ids"]) == ([ids], [segments])


def test_bert_refuses_a_template_with_a_language_code_between_the_texts(tmp_path):
    with pytest.raises(InputError, match="pair template"):
        records_of("bert", load_tokenizer(save_model(tmp_path, template("$A", "$A en_XX $B"))), PAIR)


def test_a_tag_stands_first_where_the_template_has_no_language_code(tmp_path):
    tokenizer = load_tokenizer(save_model(tmp_path, ROBERTA))
    records = records_of("translation", tokenizer, PAIR, tags=("en_XX", "cs_CZ"), sequence_length=4)
    assert records == {
        "encoder_inputs": [[START, EN, A, END]],
        "decoder_inputs": [[START, CS, C, END]],
        "decoder_targets": [[CS, C, END, PAD]],
    }


def test_the_class_in_the_config_places_the_language_code(tmp_path):
    folder = save_model(tmp_path, template("$A </s> <unk>"), config={"tokenizer_class": "NllbTokenizerFast"})
    records = records_of("translation", load_tokenizer(folder), PAIR, tags=("en_XX", "cs_CZ"), sequence_length=3)
    assert records == {
        "encoder_inputs": [[EN, A, END]],
        "decoder_inputs": [[END, CS, C]],
        "decoder_targets": [[CS, C, END]],
    }


def test_mbart_needs_its_tags_and_has_them_in_every_split(build, refused, command, corpus, tmp_path):
    flags = [*corpus, f"--vocab={save_model(tmp_path / 'model', MBART)}"]
    flags += [f"--valid_source={tmp_path}/night1.en", f"--valid_target={tmp_path}/night1.cs", "--allow=overlap"]
    assert "Give --source_tag and --target_tag" in refused(*flags)
    assert "has no token cs, which --target_tag names" in refused(*flags, TAGS[0], "--target_tag=cs")
    assert "tag cs_CZ (6); written as TAG TEXT </s> TAG" in command("plan", *flags, *TAGS).out
    built = build(*flags, *TAGS)
    for split in ("train", "valid"):
        assert stored(built, "encoder_inputs", split) == [[A, B, END, EN]]
        assert stored(built, "decoder_inputs", split) == [[CS, C, END, CS]]
    assert built.manifest["tokenizers"]["target"]["start"] == CS
    assert open_dataset(built.folder).decode([[CS, C, END, CS], [C, END, CS, PAD]]) == ["c", "c"]
    add_night(tmp_path, 2)
    assert stored(build(*flags, *TAGS, "--append", output=built.folder), "targets") == [[C, END, CS]] * 2


def test_the_tag_of_a_corpus_is_its_source_tag(build, refused, corpus, tmp_path):
    add_night(tmp_path, 2)
    corpora = [
        {"name": f"c{n}", "source": f"{tmp_path}/night{n}.en", "target": f"{tmp_path}/night{n}.cs"} for n in (1, 2)
    ]
    corpora[0]["tag"] = "de_DE"
    config = write_lines(tmp_path / "config.yaml", [json.dumps({"corpora": corpora})])
    flags = [f"--config={config}", f"--vocab={save_model(tmp_path / 'model', MBART)}", "--no_shuffle"]
    assert "Give --source_tag," in refused(*flags, TAGS[1])
    assert "would not apply to the corpus c1" in refused(*flags, *TAGS)
    write_lines(config, [json.dumps({"corpora": corpora, "source_tag": "en_XX"})])
    assert stored(build(*flags, TAGS[1]), "encoder_inputs") == [[A, B, END, DE], [A, B, END, EN]]


def test_one_text_takes_no_target_tag(refused, tmp_path):
    rows = write_lines(tmp_path / "rows.txt", ["a"])
    assert "only one text" in refused("--task=lm", f"--input={rows}", f"--vocab={save_model(tmp_path)}", TAGS[1])


def test_a_learned_vocabulary_gets_the_tags_and_the_serving_graph_writes_them(build):
    import tensorflow as tf
    import tensorflow_text  # noqa: F401 (It registers the operations.)
    import tensorflow_transform as tft

    files = {"source": SAMPLE / "valid.en", "target": SAMPLE / "valid.cs"}
    flags = [
        *(f"--{side}={path}" for side, path in files.items()),
        "--vocab_size=400",
        "--sequence_length=24",
        "--overlong=truncate",
    ]
    built = build(*flags, "--source_tag=<en>", "--target_tag=<cs>", "--end_source", "--no_shuffle", serving=True)
    records, tokens = built.records(), open_dataset(built.folder).vocabulary("target")
    assert {tokens[token] for token in records["decoder_targets"][:, 0]} == {"<cs>"}
    raw = {side: tf.constant(lines_of(path)) for side, path in files.items()}
    served = tft.TFTransformOutput(str(built.folder)).transform_raw_features(raw)
    for name, values in records.items():
        np.testing.assert_array_equal(served[name], values)


def as_released(built, **ids):
    """Cut the manifest down to the first release's fields, and give it the ids that that release would have found."""
    manifest = built.manifest
    manifest["format_version"] = 1
    manifest["settings"] |= {"score_field": None, "min_score": None}
    del manifest["segmented_template"]
    for name in ("source_tag", "target_tag", "match_special_tokens"):
        del manifest["settings"][name]
    for entry in manifest["tokenizers"].values():
        del entry["config"], entry["template"], entry["tag"]
        entry.update(ids)
    (built.folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("released", [False, True])
def test_an_end_token_that_also_pads_stays_on_the_source(released, build, corpus, tmp_path):
    built = build(*corpus, f"--vocab={save_model(tmp_path / 'model', config=CHAT)}", "--end_source")
    if released:
        as_released(built)
    data = open_dataset(built.folder)
    assert next(data.numpy("train", trim=True))[0]["encoder_inputs"].tolist() == [[A, B, TURN_END]]
    assert next(data.numpy("train", masks=True))[0]["encoder_attention_mask"][0, 0].tolist() == [1] * 3 + [0] * 5


def test_the_config_is_stored_with_the_dataset(build, refused, corpus, tmp_path):
    model = tmp_path / "model"
    flags = [*corpus, f"--vocab={save_model(model, config=CHAT)}"]
    built = build(*flags)
    save_model(model, config=CHAT | {"model_max_length": 9})
    assert "Nothing to do" in build(*flags, output=built.folder).out
    save_model(model, config=CHAT | {"eos_token": "</s>"})
    assert "eos_token was <|im_end|>, and is now </s>" in build(*flags, output=built.folder, status=2).err

    shutil.rmtree(model)
    again = f"--config={built.folder}/manifest.json"
    assert build(again).hashes() == built.hashes()
    add_night(tmp_path, 2)
    build(*corpus, "--append", output=built.folder)
    assert stored(built, "targets") == [[C] + [TURN_END] * 7] * 2
    (built.folder / "tokenizers/source.config.json").unlink()
    assert "source.config.json is missing" in refused(again)


@pytest.mark.parametrize(
    ("task", "model", "feature", "old", "new"),
    [
        (
            "bert",
            {"post_processor": ROBERTA},
            "token_ids",
            [START, A, B, END, C, END],
            [START, A, B, END, END, C, END],
        ),
        (
            "translation",
            {"config": {"eos_token": "<|im_end|>"}},
            "targets",
            [C, END],
            [C, TURN_END],
        ),
        ("translation", {"post_processor": MBART}, "targets", [C, EN], None),
        ("translation", {"post_processor": ROBERTA}, "targets", [C, END], [C, END]),
    ],
)
def test_an_append_keeps_the_ids_of_the_first_release_and_overwrite_gives_the_models(
    task, model, feature, old, new, build, corpus, tmp_path
):
    flags = [*corpus, f"--task={task}", f"--vocab={save_model(tmp_path / 'model', **model)}"]
    built = build(*flags, *([] if new else TAGS))
    as_released(built, start=START, end=old[-1])
    add_night(tmp_path, 2)
    assert stored(build(*flags, "--append", output=built.folder), feature)[1] == old
    if new:
        rebuilt = build(*flags, "--overwrite", output=built.folder)
        assert stored(rebuilt, feature) == [new] * 2
