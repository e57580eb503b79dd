"""Cleaning keys of a corpus, and functions that see the row, the corpus and the split."""

import itertools
import json
import random

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import beam_pipeline
from beam_pipeline import InputError
from beam_pipeline.settings import topics
from beam_pipeline.settings.build import build_flags
from beam_pipeline.settings.corpora import corpus_flags
from tests.helpers import Built, write_lines


@pytest.fixture
def mix(tmp_path):
    """Build corpora, each from its pairs and its keys."""
    numbers = itertools.count()

    def build(output=None, *, corpora, **keywords):
        entries = []
        for name, (pairs, keys) in corpora.items():
            rows = (json.dumps(dict(zip(("source", "target", "q"), pair, strict=False))) for pair in pairs)
            entries.append({"name": name, "input": write_lines(tmp_path / f"{name}.jsonl", rows), **keys})
        output = output or tmp_path / f"out{next(numbers)}"
        options = {"output_format": "text", "no_shuffle": True, "direct_num_workers": 1} | keywords
        beam_pipeline.build(corpora=entries, output=output, **options)
        return Built(output)

    return build


def written(built, side="source", split="train"):
    return [line for path in sorted(built.folder.glob(f"{split}/*.{side}")) for line in path.read_text().splitlines()]


def test_every_cleaning_flag_is_a_key_but_those_that_compare_with_held_out_rows():
    cleaning = {name for name, flag in build_flags().items() if flag.group == topics.CLEANING}
    assert cleaning - corpus_flags().keys() == {"decontaminate", "decontaminate_words"}


def test_a_key_replaces_a_flag_but_functions_add_up(mix):
    pairs = [("Q&amp;A", "x"), ("same", "same"), ("secret", "y"), ("ﬁne and long", "z")]
    crawl = {
        "repair": True,
        "drop_untranslated": False,
        "normalize": "nfkc",
        "filter": {"no_q": lambda target: target != "z"},
    }
    back = {"max_length": 2, "length_unit": "word", "rewrite": lambda source: {"source": source.upper()}}
    built = mix(
        corpora={"clean": (pairs, {}), "crawl": ([*pairs, ("ﬁt", "w")], crawl), "back": (pairs, back)},
        drop_untranslated=True,
        filter={"private": lambda source: source.lower() != "secret"},
    )
    assert written(built) == ["Q&amp;A", "ﬁne and long", "Q&A", "same", "fit", "Q&AMP;A", "SAME"]
    assert built.counts()["dropped"] == {"untranslated": 1, "private": 3, "no_q": 1, "too_long": 1}
    with pytest.raises(InputError, match="has a filter of its own"):
        beam_pipeline.build(config=built.folder / "manifest.json", output=built.folder.parent / "again")


def test_a_changed_key_is_refused_and_a_manifest_rebuilds_the_keys(mix, tmp_path):
    pairs = [("a b c", "x", 0.2), ("a", "y", 0.9), ("b", "z", 0.4)]
    keys = {"max_length": 2, "length_unit": "word", "score_field": "q", "min_score": {"q": 0.5}}
    built = mix(corpora={"one": (pairs, keys), "two": (pairs, {})})
    beam_pipeline.build(config=built.folder / "manifest.json", output=tmp_path / "again")
    assert written(built) == written(Built(tmp_path / "again")) == ["a", "a b c", "a", "b"]
    with pytest.raises(InputError, match="the max_length of one was 2, and is now 3"):
        mix(built.folder, corpora={"one": (pairs, keys | {"max_length": 3})}, append=True)
    with pytest.raises(InputError, match="The length_unit of the corpus two has no rule to serve"):
        mix(corpora={"one": (pairs, keys), "two": (pairs, {"length_unit": "char"})})
    mix(corpora={"one": (pairs, {"max_length": 2}), "two": (pairs, {})}, length_unit="word")


def test_only_the_corpus_with_a_fraction_gives_held_out_rows(mix):
    clean = [(f"a clean sentence of number {n}", f"věta {n}") for n in range(200)]
    back = [(f"made up {n}", f"zpět {n}") for n in range(200)]
    built = mix(corpora={"clean": (clean, {"valid_fraction": 0.2}), "back": (back + clean, {})})
    valid = written(built, split="valid")
    assert 20 < len(valid) < 60 and set(valid) <= {source for source, _ in clean}
    assert built.counts()["dropped"] == {"contaminated": len(valid)} and not set(valid) & set(written(built))
    assert "empty_split" not in {finding["code"] for finding in built.manifest["findings"]}


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_modes_of_dedup_a_dropped_row_leads_to_one_that_stays(mix, seed):
    draw = random.Random(seed)
    modes = draw.sample(["none", "exact", "near", "source"], 4)
    corpora = {
        mode: (
            [(draw.choice(["a", "A", "b", "c"]) + " x", draw.choice(["y", "Y", "z"]), draw.random()) for _ in range(9)],
            {"dedup": mode, "score_field": "q"},
        )
        for mode in modes
    }
    corpora["none"] = (corpora["none"][0][:2] * 2, {})
    leads = {(e["file"], e["line"]): (e["kept_file"], e["kept_line"]) for e in mix(corpora=corpora).rejects()}
    for place in leads:
        for _ in leads:
            place = leads.get(place, place)
        assert place not in leads
    rows = {(f"{mode}.jsonl", line): row for mode, (own, _) in corpora.items() for line, row in enumerate(own, 1)}
    kept = {place: row for place, row in rows.items() if place not in leads}
    alike = {"exact": lambda row: row[:2], "near": lambda row: str(row[:2]).lower(), "source": lambda row: row[0]}
    assert sum(file == "none.jsonl" for file, _ in kept) == 4
    for (file, _), row in kept.items():
        if key := alike.get(file.removesuffix(".jsonl")):
            assert sum(key(other) == key(row) for other in kept.values()) == 1


def test_one_source_stays_for_each_tag(mix):
    corpora = {name: ([("a", name), ("a", "other")], {"tag": f"<2{name}>"}) for name in ("cs", "de")}
    assert written(mix(corpora=corpora, dedup="source"), "target") == ["cs", "de"]


def test_encode_and_the_serving_graph_repeat_a_corpus_s_own_normalization(mix):
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  (It has the graph's operations.)
    import tensorflow_transform as tft

    corpora = {"raw": ([("ﬁ", "a")], {}), "folded": ([("ﬁ", "b")], {"normalize": "nfkc"})}
    built = mix(corpora=corpora, output_format="tfrecord", tokenizer="byte", sequence_length=8)
    data, stored = beam_pipeline.open_dataset(built.folder), built.records()
    with pytest.raises(ValueError, match="pass corpus="):
        data.encode(source=["ﬁ"])
    name = next(name for name in stored if "encoder" in name)
    encoded = [data.encode(source=["ﬁ"], corpus=corpus, as_stored=True)[name][0] for corpus in corpora]
    given = {"source": ["ﬁ", "ﬁ"], "target": ["a", "b"], "corpus": list(corpora)}
    served = tft.TFTransformOutput(str(built.folder)).transform_raw_features(
        {k: tf.constant(v) for k, v in given.items()}
    )
    assert stored[name].tolist() == np.array(encoded).tolist() == served[name].numpy().tolist()
    assert stored[name][0].tolist() != stored[name][1].tolist()


def test_encode_applies_the_rewrites_of_the_corpus_that_it_is_given(mix):
    def shout(source):
        return {"source": source.upper()}

    def sign(source, corpus, split):
        return {"source": f"{corpus[0]}{source}"}

    corpora = {"plain": ([("a", "x")], {}), "loud": ([("a", "y")], {"rewrite": shout})}
    built = mix(corpora=corpora, rewrite=sign, output_format="tfrecord", tokenizer="byte", sequence_length=8)
    data = beam_pipeline.open_dataset(built.folder, rewrite=[sign, shout])
    name = next(name for name in built.records() if "encoder" in name)
    encoded = [data.encode(source=["a"], corpus=corpus, as_stored=True)[name][0].tolist() for corpus in corpora]
    assert built.records()[name].tolist() == encoded and data.decode(encoded, "source") == ["pa", "LA"]


ROWS = [
    {"url": "https://a.org/1", "en": "One.", "cs": "Jedna.", "licence": "cc"},
    {"url": "https://spam.com/2", "en": "Two.", "cs": "Dvě.", "licence": "cc"},
    {"url": "https://a.org/3", "en": "Three.", "cs": "Tři.", "licence": "none"},
]


@pytest.mark.parametrize("ending", ["tsv", "jsonl", "parquet"])
def test_a_function_sees_the_row_and_a_rewrite_may_make_the_fields(tmp_path, ending):
    path = tmp_path / f"rows.{ending}"
    if ending == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path)
    else:
        write_lines(
            path, map(json.dumps, ROWS) if ending == "jsonl" else map("\t".join, [ROWS[0], *map(dict.values, ROWS)])
        )
    valid = write_lines(tmp_path / "valid.jsonl", [json.dumps(ROWS[2] | {"en": "Four.", "cs": "Čtyři."})])

    def with_host(row, split):
        return {"source": f"{split}: {row['en']}", "target": row["cs"], "host": row["url"].split("/")[2], **row}

    free = beam_pipeline.batched(lambda row: [each["licence"] == "cc" for each in row])
    beam_pipeline.build(
        input=path,
        valid_input=valid,
        rewrite=with_host,
        filter={"spam": lambda row, corpus: corpus is None and row["host"] != "spam.com", "licence": free},
        source_field="source",
        target_field="target",
        output_format="text",
        output=tmp_path / "out",
    )
    built = Built(tmp_path / "out")
    assert (written(built), written(built, split="valid")) == (["train: One."], ["valid: Four."])
    assert [each["reason"] for each in built.rejects()] == ["spam", "licence"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rewrite": lambda row, source: row}, "cannot get source"),
        ({"rewrite": lambda row: None}, r"rows.jsonl, line 1\. Return the whole new row"),
        ({"rewrite": lambda source, scores: {}}, "rows are rewritten first"),
        ({"filter": lambda row: row["missing"]}, r"rows.jsonl, line 1: KeyError"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(tmp_path, keywords, message):
    path = write_lines(tmp_path / "rows.jsonl", map(json.dumps, ROWS))
    with pytest.raises(InputError, match=message):
        beam_pipeline.build(
            input=path, source_field="en", target_field="cs", output_format="text", output=tmp_path / "out", **keywords
        )
