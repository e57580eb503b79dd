"""A program written against a release keeps working, and gets the same bytes."""

import hashlib
import json

import apache_beam as beam
import pytest

import transforms
from beam_pipeline import open_dataset
from tests.released import cases

_VALUES = {"N": "8", "SHARE": "0.1", "X": "2", "T": "2", "NAME": "utf-8", "NAME=VALUE": "a=b"}


@pytest.fixture(scope="module")
def every_form(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus")
    cases.write_corpus(corpus)
    cases.write_other_forms(corpus)
    return corpus


@pytest.mark.parametrize("name", cases.COMMANDS)
def test_a_command_writes_the_bytes_that_it_wrote(name, every_form, recorded, build, unpacked):
    built = build(*cases.flags_for(cases.COMMANDS[name], every_form))
    assert cases.hashes_in(built.folder) == recorded["commands"][name]
    if name in cases.DATASETS:
        then = json.loads((unpacked / name / "manifest.json").read_text())
        assert then["settings"].items() <= built.manifest["settings"].items()
        assert (then["features"], then["labels"]) == (built.manifest["features"], built.manifest["labels"])
        assert then.keys() <= built.manifest.keys()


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
    assert written == recorded["commands"]["translation-packed"]["train/part-00000.tfrecord"]


def test_every_call_that_a_signature_allowed_is_still_allowed(recorded):
    callables = cases.public_callables()
    for name, then in recorded["signatures"].items():
        now = cases.parameters_of(callables[name])
        was_required = {each["name"] for each in then if each["default"] is None}
        # Every released call passes these, so a default that they have gained changes none.
        now = [each | {"default": None} if each["name"] in was_required else each for each in now]
        named = [each for each in then if each["kind"] != "VAR_KEYWORD"]
        positional = [each for each in named if each["kind"] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, name
        assert [each for each in named if each not in now] == [], name
        allowed = {each["name"] for each in then} | recorded["reader_options"].keys()
        required = [each["name"] for each in now if each["default"] is None and each["kind"] != "VAR_KEYWORD"]
        assert set(required) <= allowed, name


@pytest.mark.parametrize("reader", ["numpy", "tensorflow", "torch"])
def test_every_reader_takes_every_option_with_its_default(reader, unpacked, recorded):
    data = open_dataset(unpacked / "translation")
    options = {name: eval(default) for name, default in recorded["reader_options"].items()}
    assert cases.digest_of(getattr(data, reader)("train", 8, **options)) == cases.digest_of(data.numpy("train", 8))
    assert data.state_after(2, "train", 8, **options) == data.state_after(2, "train", 8)


@pytest.mark.parametrize("name", ["build", "plan", "inspect", "vectors"])
def test_every_flag_and_choice_is_still_known(name, recorded, command):
    """Flags are checked from left to right, so only the last one may be named as unknown."""
    flags = []
    for flag, value in recorded["flags"][name].items():
        values = value.strip("{}").split(",") if value.startswith("{") else [_VALUES.get(value, "x")]
        flags += [f"{flag}={each}" for each in values] if value else [flag]
    assert len(flags) > 3
    folder = ["folder"] if name == "inspect" else []
    assert "There is no flag --unheard_of." in command(name, *folder, *flags, "--unheard_of", status=2).err
