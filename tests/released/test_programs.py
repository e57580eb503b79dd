"""A program written against a release keeps working, and gets the same bytes."""

import hashlib
import json
import re

import apache_beam as beam
import pytest

import transforms
from beam_pipeline import open_dataset
from beam_pipeline.publishing.upgrade import upgrade
from tests.helpers import PROJECT
from tests.released import cases

_COMMANDS = cases.COMMANDS | cases.DATASETS_SINCE_0_2
# These wrote wrong data, and no flag brings it back. A stored dataset still takes appends in its own way.
_CORRECTED = {
    **dict.fromkeys(("cleaned", "carved", "both-directions"), "rows are carved by their folded text"),
    "chat-packed": "near duplicates count digits and signs",
    **dict.fromkeys(
        ("translation-model", "lm-huggingface", "lm-concatenated", "lm-megatron"), "the model's own tokens"
    ),
}
_LISTED_NOW = ("score_field", "min_score", "corpora")
_VALUES = {
    "NAME=X": "2",
    "N": "8",
    "SHARE": "0.1",
    "X": "2",
    "T": "2",
    "NAME": "utf-8",
    "NAME=VALUE": "a=b",
    "TEXT": "{text}",
}
_VALUES |= {"RULE,...": "url", "YYYY-MM-DD": "2025-01-31", "SECONDS": "60"}
_VALUES["WHERE:NAME"] = f"{PROJECT}/examples/own_rules.py:same_mood"


@pytest.fixture(scope="module")
def every_form(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus")
    cases.write_corpus(corpus)
    cases.write_other_forms(corpus)
    return corpus


def with_upgrade_steps(name):
    """Add the flags by which the changelog says that a command keeps its bytes."""
    flags = _COMMANDS[name]
    typed = " ".join(flags)
    steps = ["--allow=overlap,lost_text"]
    if not re.search("--task=(bert|distill|lm)|--overlong|--output_format=text", typed):
        steps.append("--overlong=truncate")
    if "--vocab_size" in typed and "--tokenizer" not in typed:
        steps.append("--tokenizer=wordpiece")
    if name == "translation-huggingface":
        steps.append("--sequence_length=64")
    return [*flags, *steps]


@pytest.mark.parametrize("name", [name for name in _COMMANDS if name not in _CORRECTED])
def test_a_command_writes_the_bytes_that_it_wrote(name, every_form, recorded, build, unpacked):
    built = build(*cases.flags_for(with_upgrade_steps(name), every_form))
    for release, datasets in cases.DATASETS_OF.items():
        if name in recorded[release]["commands"]:
            assert cases.lasting(cases.hashes_in(built.folder)) == cases.lasting(recorded[release]["commands"][name])
        if name in datasets:
            then = json.loads((unpacked(release) / name / "manifest.json").read_text())
            # A function's hash is no longer of its bytecode, and there may be several scores.
            now = built.manifest["settings"] | {"tokenizer": then["settings"]["tokenizer"]}
            for key, value in then["settings"].items():
                if key in ("filter", "rewrite"):
                    assert [each.partition("@")[0] for each in now[key]] == [each.partition("@")[0] for each in value]
                else:
                    assert now[key] == (upgrade(then)["settings"][key] if key in _LISTED_NOW else value), key
            assert (then["features"], then["labels"]) == (built.manifest["features"], built.manifest["labels"])
            assert then.keys() - {"carves_by_pair"} <= built.manifest.keys()


def test_the_exported_transforms_write_the_bytes_that_they_wrote(corpus, recorded, tmp_path):
    tokenizers = {
        side: transforms.load_tokenizer(f"{corpus}/vocab.{language}", lowercase=True)
        for side, language in (("source", "en"), ("target", "cs"))
    }

    def look_at(block):
        assert len(block.text["source"].strings()) == len(block.ids["target"].tolist()) == len(block)
        return block.drop([False] * len(block), "none")

    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | transforms.ReadParallelText(f"{corpus}/night1.en", f"{corpus}/night1.cs")
        examples = rows | transforms.Tokenize(tokenizers) | beam.Map(look_at)
        packed = examples | transforms.Pack(transforms.Translation(tokenizers, pack=True))
        assert {"records", "blocks"} <= packed.keys()
        _ = packed | transforms.WriteShards(str(tmp_path / "own")) | beam.Map(str.upper)
    written = hashlib.sha256((tmp_path / "own/train/part-00000.tfrecord").read_bytes()).hexdigest()
    assert written == recorded["0.1.0"]["commands"]["translation-packed"]["train/part-00000.tfrecord"]


# No manual showed these, and their docstrings said that they were for the job's own use.
_FOR_THE_JOB = {
    "transforms.Pack": ("mixing", "finished_shards", "numbering", "carved_rows"),
    "transforms.WriteShards": ("output_format",),
}


@pytest.mark.parametrize("release", cases.DATASETS_OF)
def test_every_call_that_a_signature_allowed_is_still_allowed(release, recorded):
    recorded = recorded[release]
    callables = cases.public_callables()
    for name, then in recorded["signatures"].items():
        now = cases.parameters_of(callables[name])
        if name == "transforms.Block":  # No manual showed its constructor. Programs use Block.of, and read these.
            assert {"split", "rows", "lines", "text", "ids", "rejects"} <= {
                *dir(callables[name]),
                *(each["name"] for each in now),
            }
            continue
        if name.endswith("Result"):  # Programs read these, and make none.
            attributes = {*dir(callables[name]), *(each["name"] for each in now)}
            assert {each["name"] for each in then if not each["name"].startswith("_")} <= attributes, name
            continue
        was_required = {each["name"] for each in then if each["default"] is None}
        # Every released call passes these, so a default that they have gained changes none.
        now = [each | {"default": None} if each["name"] in was_required else each for each in now]
        internal = _FOR_THE_JOB.get(name, ())
        named = [each for each in then if each["kind"] != "VAR_KEYWORD" and each["name"] not in internal]
        positional = [each for each in named if each["kind"] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, name
        assert [each for each in named if each not in now] == [], name
        allowed = {each["name"] for each in then} | recorded["reader_options"].keys()
        required = [each["name"] for each in now if each["default"] is None and each["kind"] != "VAR_KEYWORD"]
        assert set(required) <= allowed, name


@pytest.mark.parametrize("reader", ["numpy", "tensorflow", "torch"])
def test_every_reader_takes_every_option_with_its_default(reader, unpacked, recorded):
    data = open_dataset(unpacked("0.2.0") / "translation")
    options = {name: eval(default) for name, default in recorded["0.2.0"]["reader_options"].items()}
    assert cases.digest_of(getattr(data, reader)("train", 8, **options)) == cases.digest_of(data.numpy("train", 8))
    assert data.state_after(2, "train", 8, **options) == data.state_after(2, "train", 8)


@pytest.mark.parametrize("release", cases.DATASETS_OF)
@pytest.mark.parametrize("name", ["build", "plan", "inspect", "vectors"])
def test_every_flag_and_choice_is_still_known(release, name, recorded, command):
    """Flags are checked from left to right, so only the last one may be named as unknown."""
    flags = {}
    for flag, value in recorded[release]["flags"][name].items():
        if flag == "--help":
            continue
        values = value.strip("{}").split(",") if value.startswith("{") else [_VALUES.get(value, "x")]
        flags[flag] = [f"{flag}={each}" for each in values] if value else [flag]
    assert len(flags) > 3
    folder = ["folder"] if name == "inspect" else []
    for choice in range(max(map(len, flags.values()))):
        chosen = [each[choice % len(each)] for each in flags.values()]
        assert "There is no flag --unheard_of." in command(name, *folder, *chosen, "--unheard_of", status=2).err
