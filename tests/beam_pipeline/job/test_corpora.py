"""Configs with several corpora, each with its own held-out files, tags and shards."""

import html
import json
import re
import shutil

import pytest

from beam_pipeline import open_dataset
from beam_pipeline.settings.keywords import settings_of
from tests.helpers import SPECIALS, row_numbers, thorough, write_lines
from tests.transforms.tokenizers.models import CS, EN, END, MBART, A, C, save_model

TAGS = ["<2a>", "<2b>", "<2c>"]
TO_A, TO_B, TO_C = 17, 18, 19


@pytest.fixture
def config(tmp_path):
    """Write a config whose vocabulary has the digits, the languages a, b and c, and their tags."""
    vocabulary = write_lines(tmp_path / "vocabulary.txt", [*SPECIALS, *"0123456789abc", *TAGS])

    def write(*corpora, **settings):
        settings = {"corpora": corpora, "vocab": str(vocabulary), "sequence_length": 16} | settings
        return f"--config={write_lines(tmp_path / 'config.yaml', [json.dumps(settings)])}"

    return write


@pytest.fixture
def pair(tmp_path):
    """Describe both directions of a language pair. Row n spells n in six digits, and then names its language."""

    def describe(source, target, **numbers_by_split):
        corpus = {"name": f"{source}-{target}", "source_tag": f"<2{target}>"}
        for split, numbers in numbers_by_split.items():
            for side, language in (("source", source), ("target", target)):
                ending = f" {language}" * (1 + "abc".index(language))
                lines = [" ".join(f"{n:06d}") + ending for n in numbers]
                path = write_lines(tmp_path / f"{split}{numbers[0]}-{len(numbers)}.{language}", lines)
                corpus[side if split == "train" else f"{split}_{side}"] = str(path)
        return corpus | {"reverse": {"name": f"{target}-{source}", "tag": f"<2{source}>"}}

    return describe


def by_corpus(built, split):
    """Return the tag and the number of each row, by the corpus that the manifest gives for its shard."""
    records = built.records(split)
    rows = list(zip(records["encoder_inputs"][:, 0].tolist(), row_numbers(records["decoder_targets"]), strict=True))
    found = {}
    for shard in built.counts(split)["files"]:
        found.setdefault(shard.get("corpus"), []).extend(rows[: shard["records"]])
        rows = rows[shard["records"] :]
    return found


def test_each_direction_has_its_own_tagged_held_out_rows(build, command, config, pair, shrink):
    given = config(
        pair("a", "b", train=range(50), valid=range(100, 103), test=range(200, 202)),
        pair("a", "c", train=range(50), test=range(200, 202)),
        row_ids=True,
    )
    built = build(given)
    assert "warning" not in built.err.lower()
    assert by_corpus(built, "valid") == {
        "a-b": [(TO_B, 100), (TO_B, 101), (TO_B, 102)],
        "b-a": [(TO_A, 100), (TO_A, 101), (TO_A, 102)],
    }
    tags = {"a-b": TO_B, "b-a": TO_A, "a-c": TO_C, "c-a": TO_A}
    assert by_corpus(built, "test") == {name: [(tag, 200), (tag, 201)] for name, tag in tags.items()}
    assert list(by_corpus(built, "train")) == [None]
    assert {name: entry["tags"] for name, entry in built.manifest["corpora"].items()} == {
        name: {"source": tag} for name, tag in tags.items()
    }
    assert open_dataset(built.folder).decode(built.records("test")["decoder_targets"][[0, 2]]) == [
        "0 0 0 2 0 0 b b",
        "0 0 0 2 0 0 a",
    ]
    shown = command("inspect", built.folder, "--split=test", "--corpus=c-a", "--first=2").out
    assert "test, record 2 (c-a)" in shown and "<2a> 0 0 0 2 0 1 c c c" in shown and "row_ids  1\n  from" in shown
    assert "Build with --mix_on_read" in command("inspect", built.folder, "--corpus=c-a", status=2).err
    assert open_dataset(built.folder).decode(built.records("test")["encoder_inputs"][0], "source") == "0 0 0 2 0 0 a"
    shrink()
    assert build(f"--config={built.folder}/manifest.json", "--direct_num_workers=3").hashes() == built.hashes()


@pytest.mark.parametrize("form", ["reverse with templates", "copied files"])
def test_a_pair_and_its_reverse_are_carved_into_one_split(build, config, pair, tmp_path, form):
    corpora = [pair("a", "b", train=range(2000))]
    if form == "copied files":
        reverse = corpora[0].pop("reverse")
        reverse["source"] = str(shutil.copy(corpora[0]["target"], tmp_path / "copy.b"))
        reverse["target"] = str(shutil.copy(corpora[0]["source"], tmp_path / "copy.a"))
        corpora.append(reverse)
    else:
        corpora[0]["source_template"] = "{source} c"
        corpora[0]["reverse"]["source_template"] = "{source} c c"
    built = build(config(*corpora, test_fraction=0.2, decontaminate=True))
    test = {name: [number for _, number in rows] for name, rows in by_corpus(built, "test").items()}
    assert test["a-b"] == test["b-a"] and 340 < len(test["a-b"]) < 460
    assert built.counts()["dropped"] == {}
    assert set(row_numbers(built.records()["decoder_targets"])) == set(range(2000)) - set(test["a-b"])


@thorough
def test_corpora_of_one_direction_are_carved_as_their_files_are_without_a_config(build, config, pair):
    corpora = [pair("a", language, train=range(99)) | {"reverse": None, "source_tag": None} for language in "bc"]
    files = {side: [corpus[side] for corpus in corpora] for side in ("source", "target")}
    assert build(config(*corpora, test_fraction=0.2)).hashes() == build(config(**files, test_fraction=0.2)).hashes()


def test_a_held_out_sentence_is_found_in_train_under_another_template(build, config, pair):
    first = pair("a", "b", train=range(3), test=range(5, 6)) | {"reverse": None, "source_template": "b {source}"}
    second = pair("a", "c", train=range(4, 7)) | {"reverse": None, "source_template": "c {source}"}
    assert build(config(first, second, decontaminate=True)).reasons() == [(2, "contaminated")]


def test_mix_on_read_stores_each_row_once_and_takes_a_new_language(build, config, pair, shrink):
    first = pair("a", "b", train=range(900), test=range(2000, 2002)) | {"weight": 3}
    second = pair("a", "c", train=range(40), test=range(2000, 2002))
    settings = {"mix_on_read": True, "temperature": 5, "num_shards": 4}
    built = build(config(first, **settings))
    before = built.hashes()
    appended = build(config(second, first, **settings), "--append", output=built.folder)
    assert "warning" not in appended.err.lower()
    train = by_corpus(built, "train")
    sizes = {"a-b": (TO_B, 900), "b-a": (TO_A, 900), "a-c": (TO_C, 40), "c-a": (TO_A, 40)}
    assert {name: sorted(rows) for name, rows in train.items()} == {
        name: [(tag, n) for n in range(rows)] for name, (tag, rows) in sizes.items()
    }
    assert [n for _, n in train["a-b"]] != [n for _, n in train["b-a"]] != list(range(900))
    assert built.counts()["corpora"]["a-c"] == {
        "examples": 40,
        "dropped": 0,
        "repeats": 0,
        "records": 40,
        "tokens": 720,
    }
    assert list(built.manifest["corpora"]) == list(by_corpus(built, "test")) == list(sizes)
    assert "Nothing to do" in build(config(first, second, **settings), output=built.folder).out
    shrink()
    assert build(config(first, **settings), "--direct_num_workers=3").hashes() == before


def test_a_renamed_corpus_is_not_appended_again(build, config, pair):
    corpus = pair("a", "b", train=range(5))
    built = build(config(corpus))
    again = build(config(corpus | {"name": "other"}), "--append", output=built.folder, status=2)
    assert "are new in other, but were taken in as the corpus a-b" in again.err


def test_an_append_is_refused_where_the_temperature_cannot_hold(build, config, pair):
    def corpora(large, small):
        return [pair("a", "b", train=large) | {"reverse": None}, pair("a", "c", train=small) | {"reverse": None}]

    first = corpora(range(1590), range(50))
    built, on_read = (build(config(*first, temperature=2, mix_on_read=each)) for each in (False, True))
    assert "Nothing to do" in build(config(*first, temperature=2), "--append", output=built.folder).out
    second = config(*corpora(range(2000, 2010), range(50, 400)), temperature=2)
    refusal = build(second, "--append", output=built.folder, status=2).err
    assert "cannot hold for the whole dataset" in refusal and "--mix_on_read" in refusal
    assert build(second, "--append", "--mix_on_read", output=on_read.folder).counts()["examples"] == 2000


def test_a_new_language_gets_a_spare_tag(build, config, pair):
    first, second = pair("a", "b", train=range(9)), pair("a", "c", train=range(9))
    settings = {
        "vocab": None,
        "tokenizer": "wordpiece",
        "vocab_size": 40,
        "shared_vocab": True,
        "allow": "lost_text",
        "spare_tags": 2,
        "mix_on_read": True,
    }
    built = build(config(first, **settings))
    assert (
        "no <2c>, so <spare0> stands for it" in build(config(second, **settings), "--append", output=built.folder).err
    )
    spare = (built.folder / "tokenizers/source.txt").read_text().split().index("<spare0>")
    assert built.manifest["corpora"]["a-c"]["tags"] == {"source": spare}
    assert {tag for tag, _ in by_corpus(built, "train")["a-c"]} == {spare}
    assert build(f"--config={built.folder}/manifest.json").manifest["corpora"] == built.manifest["corpora"]
    third = pair("b", "c", train=range(9)) | {"source_tag": "<2d>", "reverse": {"name": "c-b", "tag": "<2e>"}}
    assert "spare tags are taken" in build(config(third, **settings), "--append", output=built.folder, status=2).err
    third |= {"source_tag": "<spare0>", "reverse": None}
    assert "already stands for" in build(config(third, **settings), "--append", output=built.folder, status=2).err


def test_held_out_files_of_no_corpus_get_the_only_tag_or_are_refused(build, refused, config, pair):
    corpus = pair("a", "b", train=range(5), valid=range(7, 8))
    shared = {key: corpus.pop(key) for key in ("valid_source", "valid_target")}
    assert "belong to no corpus and would get none" in refused(config(corpus, **shared))
    templated = corpus | {"reverse": None, "source_template": "{source} c"}
    assert "Every corpus has a source_template" in refused(config(templated, **shared))
    built = build(config(corpus | {"reverse": None}, **shared))
    assert by_corpus(built, "valid") == {None: [(TO_B, 7)]}


def test_each_direction_gets_the_language_codes_of_mbart(build, config, tmp_path):
    corpus = {"name": "x", "source_tag": "en_XX", "target_tag": "cs_CZ"}
    for name, text in (("source", "b"), ("target", "b"), ("test_source", "a"), ("test_target", "c")):
        corpus[name] = str(write_lines(tmp_path / name, [text]))
    corpus["reverse"] = {"name": "y", "source_tag": "cs_CZ", "target_tag": "en_XX"}
    data = open_dataset(build(config(corpus, vocab=save_model(tmp_path / "model", MBART), sequence_length=3)).folder)
    inputs, targets = next(data.numpy("test"))
    assert inputs["encoder_inputs"].tolist() == [[A, END, EN], [C, END, CS]]
    assert inputs["decoder_inputs"].tolist() == [[CS, C, END], [EN, A, END]]
    assert data.decode(inputs["decoder_inputs"]) == data.decode(targets) == ["c", "a"]


def test_each_direction_checks_its_own_languages(build, config, tmp_path):
    english = ["The children are playing football in the garden behind the old house."] * 3
    czech = ["Děti si hrají s míčem na zahradě za starým domem.", english[0], "Včera večer jsme šli do divadla."]
    corpus = {
        "name": "en-cs",
        "source": str(write_lines(tmp_path / "en", english)),
        "target": str(write_lines(tmp_path / "cs", czech)),
        "source_language": "en",
        "target_language": "cs",
        "reverse": {"name": "cs-en"},
    }
    built = build(config(corpus, vocab=None, tokenizer="byte", sequence_length=99))
    assert [(each["file"][-2:], each["line"], each["reason"]) for each in built.rejects()] == [
        ("cs", 2, "wrong_language")
    ] * 2


def test_a_held_out_row_that_is_dropped_or_cut_gets_a_warning(build, config, pair):
    given = config(pair("a", "c", train=range(5), test=range(7, 9)), sequence_length=9, overlong="truncate")
    assert "test has 4 of its 4 rows cut to --sequence_length=9" in build(given).err
    corpus = pair("a", "b", train=range(5)), pair("a", "c", train=range(5), test=range(7, 9))
    assert (
        "test lost 4 of its 4 rows (4 as too_long)" in build(config(*corpus, sequence_length=9), "--overlong=drop").err
    )


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"reverse": True}, {}, "line 1: the reverse of a-b needs a name"),
        ({"reverse": {"name": "b-a"}}, {}, "a-b has a tag, so its reverse needs one of its own"),
        ({"reverse": {"name": "b-a", "source": "x"}}, {}, "there is no key 'source'"),
        ({"source": [], "target": [], "input": "x.tsv"}, {}, "give it a source_field and a target_field"),
        ({"tag": "<2b>"}, {}, "tag and source_tag mean the same"),
        ({"valid_source": "x"}, {}, "In the corpus a-b: --valid_source needs --valid_target"),
        ({"test_source": "x", "test_target": "y"}, {"test_fraction": 0.1}, "but test also has files"),
        ({"test_source": "x", "test_target": "y"}, {"test_input": "z"}, "and some to none"),
        ({}, {"corpora": [], "source": "x", "target": "y", "mix_on_read": True}, "and there are none"),
    ],
)
def test_a_mistake_in_a_corpus_is_named(refused, config, pair, changes, settings, message):
    assert message in refused(config(pair("a", "b", train=range(2)) | changes, **settings))


def test_python_keywords_take_a_reverse_as_a_config_does(config, pair):
    corpus = pair("a", "b", train=range(2), test=range(5, 6))
    corpora = settings_of({"corpora": [corpus]}).corpora
    assert corpora == settings_of({"config": config(corpus).partition("=")[2]}).corpora
    assert (corpora[1].tag, corpora[1].test_source) == ("<2a>", (corpus["test_target"],))


def test_plan_the_summary_and_the_report_show_each_corpus(build, command, config, pair):
    large = pair("a", "b", train=range(400), test=range(500, 503)) | {"reverse": None}
    given = config(large, pair("a", "c", train=range(25)) | {"reverse": None}, temperature=2)
    planned = json.loads(command("plan", given, "--json").out)

    def tokens(count, share):
        return {"tokens": count, "token_share": pytest.approx(share)}

    assert planned["corpora"] == {
        "a-b": {"rows": {"train": 400, "test": 3}, "weight": 1, "share": 0.8, **tokens(400 * 17, 6800 / 8600)},
        "a-c": {"rows": {"train": 25}, "weight": 4, "share": 0.2, **tokens(25 * 18, 1800 / 8600)},
    }
    assert planned["candidates"][1]["unpacked"]["records"] == 500 and planned["lengths"]["source"]["100"] == 8
    alone = " ".join(command("plan", given, "--corpus=a-c").out.split())
    assert "a-c 25 1.00 100.0%" in alone and "a-b" not in alone
    assert "Did you mean a-c?" in command("plan", given, "--corpus=c", status=2).err
    built = build(given)
    table = "corpus train test dropped repeats tokens in train share tags "
    table += "a-b 400 3 0 0 6,800 79.1% <2b> a-c 25 0 0 75 1,800 20.9% <2c>"
    page = html.unescape(re.sub("<[^>]*>", " ", (built.folder / "report.html").read_text()))
    for shown in (built.out, command("inspect", built.folder).out, page):
        assert table in " ".join(shown.split())
