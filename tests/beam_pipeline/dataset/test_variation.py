"""`sample_subwords` and `augment`. tests/parity/test_sampling.py compares the chances with the libraries'."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest

from beam_pipeline import open_dataset
from beam_pipeline.dataset.record_texts import RecordTexts
from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.manifest import require_manifest
from tests.helpers import SAMPLE, SAMPLE_VOCABULARIES, first_cases, hub_file, lines_of, write_lines
from tests.released.cases import digest_of

PAIRS = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]
LEARNED = ["--vocab_size=600", "--shared_vocab"]
VARIED = {"sample_subwords": 0.1, "augment": {"upper": 0.2, "title": 0.2, "typos": 0.2}, "shuffle": True}


@pytest.fixture(scope="module")
def data(build_once):
    return build_once(*PAIRS, *LEARNED, "--source_tag=<2cs>", "--sequence_length=160", "--row_ids")


def sides_of(batch):
    if isinstance(batch, dict):
        return batch["input_ids"], batch["labels"]
    return batch[0].get("encoder_inputs", batch[0].get("encoder_input_tokens")), batch[1]


def rows(batches):
    return [
        tuple(tuple(np.trim_zeros(np.asarray(side), "b").tolist()) for side in row)
        for batch in batches
        for row in zip(*sides_of(batch), strict=True)
    ]


def texts(data, **options):
    sources, targets = sides_of(next(data.numpy("train", 9999, **options)))
    return list(zip(data.decode(sources, "source"), data.decode(targets, "target"), strict=True))


def title(text):
    return " ".join(word[:1].title() + word[1:] for word in text.split(" "))


@pytest.mark.parametrize("more", [{"batch_size": 32}, {"bucket": True, "masks": True}, {"max_tokens": 800}])
def test_the_three_readers_give_the_same_batches(data, more):
    readers = (data.numpy, data.tensorflow, data.torch)
    assert len({digest_of(reader("train", repeat=2, **VARIED, **more)) for reader in readers}) == 1


def test_a_reader_can_be_sent_to_workers(data):
    reader = data.torch("train", 8, **VARIED)._reader
    parts = [list(pickle.loads(pickle.dumps(reader)).batches(worker, 2)) for worker in range(2)]
    whole = list(reader.batches())
    assert [rows(part) for part in parts] == [rows(whole[::2]), rows(whole[1::2])]


def test_a_record_follows_the_seed_and_the_epoch_and_not_the_batches(data):
    first = rows(data.numpy("train", 16, **VARIED))
    assert rows(data.numpy("train", 7, trim=True, **VARIED)) == first
    for more in ({"batch_size": 5}, {"bucket": True}, {"max_tokens": 500}):
        ranks = [data.numpy("train", rank=rank, world_size=3, **more, **VARIED) for rank in range(3)]
        assert sorted(row for batches in ranks for row in rows(batches)) == sorted(first)
    in_order = set(rows(data.numpy("train", sample_subwords=0.1)))
    for other in ({"seed": 1}, {"epoch": 1}):
        assert len(in_order & set(rows(data.numpy("train", sample_subwords=0.1, **other)))) < 0.05 * len(first)


@pytest.mark.parametrize("size", [{"batch_size": 8}, {"max_tokens": 500}])
def test_a_state_resumes_with_another_world_size(data, size):
    options = VARIED | size | {"repeat": 2}
    before = [data.numpy("train", rank=rank, world_size=2, **options) for rank in range(2)]
    seen = [row for batches in before for row in rows(next(batches) for _ in range(3))]
    state = json.loads(json.dumps(before[0].state()))
    assert state == data.state_after(3, "train", world_size=2, **options)
    for rank in range(3):
        seen += rows(data.numpy("train", rank=rank, world_size=3, state=state, **options))
    assert sorted(seen) == sorted(rows(data.numpy("train", **options)))


def test_a_state_is_refused_only_if_other_draws_would_give_other_batches(data):
    for size in ({"max_tokens": 500}, {"bucket": True}):
        state = data.state_after(2, "train", sample_subwords=0.1, **size)
        for other in ({}, {"sample_subwords": 0.2}, {"sample_subwords": 0.1, "seed": 1}):
            with pytest.raises(ValueError, match="another seed, sample_subwords or augment"):
                data.numpy("train", state=state, **size, **other)
    state = data.state_after(2, "train", sample_subwords=0.1)
    assert rows(data.numpy("train", state=state)) == rows(data.numpy("train"))[32:]


def test_max_tokens_counts_the_changed_rows(data):
    sizes = [side.size for batch in data.numpy("train", max_tokens=400, **VARIED) for side in sides_of(batch)]
    assert 380 < max(sizes) <= 400


def test_a_second_pass_in_tensorflow_draws_anew_or_says_that_it_does_not(data):
    batches = data.tensorflow("train", 64, **VARIED)
    assert digest_of(batches) != digest_of(batches)
    batches = data.tensorflow("train", max_tokens=4000, **VARIED)
    first = digest_of(batches)
    with pytest.warns(UserWarning, match="repeat=True"):
        assert digest_of(batches) == first


def test_sampling_keeps_the_text_the_tag_and_the_shift(data):
    assert texts(data, sample_subwords=0.3) == texts(data)
    (plain, _), (inputs, targets) = (next(data.numpy("train", 9999, sample_subwords=rate)) for rate in (0, 0.3))
    assert np.count_nonzero(inputs["encoder_inputs"]) > 1.3 * np.count_nonzero(plain["encoder_inputs"])
    np.testing.assert_equal(inputs["encoder_inputs"][:, 0], plain["encoder_inputs"][:, 0])
    np.testing.assert_equal(inputs["decoder_inputs"][:, 1:], targets[:, :-1])
    np.testing.assert_equal(inputs["row_ids"], plain["row_ids"])


def test_case_changes_both_sides_and_typos_only_the_source(data):
    plain = texts(data)
    assert texts(data, augment={"upper": 1}) == [(source.upper(), target.upper()) for source, target in plain]
    assert texts(data, augment={"title": 1}) == [(title(source), title(target)) for source, target in plain]
    for (source, target), (old_source, old_target) in zip(texts(data, augment={"typos": 1}), plain, strict=True):
        letters = Counter(source)
        letters.subtract(old_source)
        assert target == old_target and source != old_source
        assert sum(map(abs, letters.values())) <= 2 * -(-len(old_source) // 40)
        assert all(char.isalpha() or char == " " for char, change in letters.items() if change)


def test_each_change_comes_to_its_share_of_the_rows(data):
    plain, seen = texts(data), Counter()
    for epoch in range(20):
        changed = texts(data, augment={"upper": 0.1, "title": 0.3, "typos": 0.2}, epoch=epoch)
        for (source, target), (old_source, old_target) in zip(changed, plain, strict=True):
            change = next(each for each in (str, str.upper, title) if each(old_target) == target)
            seen.update([change, *["typos"] * (source != change(old_source))])
    shares = [seen[name] / (20 * len(plain)) for name in (str.upper, title, "typos")]
    assert shares == pytest.approx([0.1, 0.3, 0.2], abs=0.02)


@pytest.mark.parametrize("options", [{"augment": {"upper": 1}}, {"sample_subwords": 1}])
def test_a_row_that_would_grow_past_the_length_stays_on_both_sides(build_once, data, options):
    short = build_once(*PAIRS, *LEARNED, "--source_tag=<2cs>", "--sequence_length=56")
    grown = dict(zip(rows(data.numpy("train")), rows(data.numpy("train", **options)), strict=True))
    expected = [grown[row] if max(map(len, grown[row])) <= 56 else row for row in rows(short.numpy("train"))]
    assert 20 < len(set(expected) & set(grown)) < len(expected) - 20
    assert rows(short.numpy("train", **options)) == expected


FORMS = [
    ["--layout=huggingface", "--output_format=parquet", *LEARNED],
    ["--layout=seqio", "--tokenizer=unigram", "--byte_fallback", "--end_source", "--target_tag=<cs>", *LEARNED],
    ["--vocab=hf:openai-community/gpt2"],
    ["--vocab=hf:FacebookAI/roberta-base", "--layout=huggingface"],
    ["--output_format=array_record", *LEARNED],
]


@pytest.mark.parametrize("flags", first_cases(FORMS, 3), ids=lambda flags: flags[0])
def test_other_layouts_and_tokenizers(build, flags):
    if "hf:" in flags[0]:
        hub_file(flags[0].partition("hf:")[2])
    folder = build(*PAIRS, *flags, "--sequence_length=200").folder
    data = open_dataset(folder)
    plain = texts(data)
    assert texts(data, sample_subwords=0.3) == plain
    assert rows(data.numpy("train", sample_subwords=0.3)) != rows(data.numpy("train"))
    upper = [(source.upper(), target.upper()) for source, target in plain]
    assert texts(data, augment={"upper": 1}, sample_subwords=0.1) == upper
    assert_rewritten_as_stored(folder, data)


def assert_rewritten_as_stored(folder, data):
    manifest, stored = require_manifest(str(folder)), data.numpy("train")._reader._order_of(0).read([(0, 200)])
    records = {name: values.copy() for name, values in stored.items()}
    RecordTexts(manifest, view_of(manifest), "sample_subwords").change(records, np.arange(200), lambda same: same)
    np.testing.assert_equal(records, stored)


@pytest.mark.parametrize("layout", first_cases(["keras", "huggingface", "seqio"], 2))
def test_the_pieces_of_a_language_models_samples_keep_their_bytes(build, layout):
    """At this length, many samples are cut into pieces, and some of them within a character."""
    hub_file("openai-community/gpt2")
    vocabulary = "--vocab=hf:openai-community/gpt2" if layout != "seqio" else "--tokenizer=sentencepiece"
    folder = build("--task=lm", f"--input={SAMPLE}/train.cs", vocabulary, f"--layout={layout}", "--sequence_length=24")
    data = open_dataset(folder.folder)
    tokens = data.vocabulary()

    def spelled(rate):
        batch = next(data.numpy("train", 9999, sample_subwords=rate))
        if layout == "huggingface":
            return [[tokens[each] for each in row if each >= 0] for row in batch["labels"]]
        inputs = batch[0] if layout == "keras" else batch[0]["decoder_input_tokens"]
        weights = batch[2] if layout == "keras" else batch[0]["decoder_loss_weights"]
        return [[tokens[each] for each in (x[0], *y[w > 0])] for x, y, w in zip(inputs, batch[1], weights, strict=True)]

    plain, sampled = spelled(0), spelled(0.3)
    assert sampled != plain and list(map("".join, sampled)) == list(map("".join, plain))
    assert_rewritten_as_stored(folder.folder, data)


def test_typed_special_tokens_and_odd_characters_survive(build, tmp_path):
    lines = ["a <2cs> b [END] dog", "x ▁ y", "ǆungla ß ﬃ ΐ", "  two  spaces ", "12 34", "日本語 🙂 dog"]
    sides = [write_lines(tmp_path / name, lines + lines_of(SAMPLE / name)) for name in ("train.en", "train.cs")]
    flags = ["--source_tag=<2cs>", "--match_special_tokens", "--sequence_length=160", "--no_shuffle"]
    data = open_dataset(build(f"--source={sides[0]}", f"--target={sides[1]}", *LEARNED, *flags).folder)
    tokens = data.vocabulary()

    def sources(**options):
        ids = next(data.numpy("train", len(lines), **options))[0]["encoder_inputs"]
        return ["".join(tokens[each] for each in row if each) for row in ids], data.decode(ids, "source")

    assert sources(sample_subwords=0.5) == sources()
    spelled, decoded = sources(augment={"upper": 1})
    assert spelled[0] == "<2cs>▁A<2cs>▁B[END]▁DOG"
    assert decoded[1:] == [lines[1], *(line.upper() for line in sources()[1][2:])]  # A typed "▁" is escaped.
    assert sources(augment={"title": 1})[1][2] == title(lines[2])
    for epoch in range(30):
        spelled, decoded = sources(augment={"typos": 1}, epoch=epoch)
        assert (spelled[0].count("<2cs>"), spelled[0].count("[END]"), decoded[4]) == (2, 1, "12 34")


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        (SAMPLE_VOCABULARIES, {"sample_subwords": 0.1}, "neither a byte-pair nor a unigram"),
        ([*LEARNED, "--lowercase"], {"augment": {"typos": 0.1}}, "--lowercase loses"),
        ([*LEARNED, "--tokenizer=sentencepiece"], {"augment": {"upper": 0.1}}, "tokenizer of the source loses"),
        ([*LEARNED, "--pack"], {"sample_subwords": 0.1}, "--pack has filled the records"),
        ([*LEARNED, "--source_template=translate: {source}"], {"augment": {"upper": 0.1}}, "--source_tag"),
    ],
)
def test_a_dataset_that_cannot_be_varied_is_refused(build, flags, options, message):
    with pytest.raises(ValueError, match=message):
        open_dataset(build(*PAIRS, *flags).folder).numpy("train", **options)


def test_only_train_is_augmented(build):
    data = open_dataset(build(*PAIRS, *LEARNED, "--valid_fraction=0.1").folder)
    with pytest.raises(ValueError, match="augment is for train"):
        data.numpy("valid", augment={"upper": 0.1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_subwords": 10}, "from 0 to 1"),
        ({"sample_subwords": True}, "such as 0.1"),
        ({"augment": 0.1}, "share of each change"),
        ({"augment": {"lower": 0.1}}, "It has upper, title, typos"),
        ({"augment": {"typos": -1}}, "from 0 to 1"),
        ({"augment": {"upper": 0.6, "title": 0.6}}, "add up to 1"),
        ({"corrupt_spans": 0.15}, "--task=lm --concatenate"),
    ],
)
def test_options_that_make_no_sense_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.numpy("train", **options)


@pytest.mark.parametrize("change", ["upper", "title"])
def test_a_target_keeps_its_case_if_its_source_has_none(build, tmp_path, change):
    pairs = [
        ("これはiPadです、すごいですね。", "to je ipad"),
        ("यह 36 साल पुरानी बात है।", "je to 36 let"),
        ("Καλημέρα 世界", "dobrý den"),
    ]
    path = write_lines(tmp_path / "in.jsonl", (json.dumps({"source": one, "target": other}) for one, other in pairs))
    built = build(f"--input={path}", "--tokenizer=byte", "--sequence_length=128", "--no_shuffle")
    found = texts(open_dataset(built.folder), augment={change: 1})
    assert found[:2] == pairs[:2] and found[2][1] == {"upper": "DOBRÝ DEN", "title": "Dobrý Den"}[change]
