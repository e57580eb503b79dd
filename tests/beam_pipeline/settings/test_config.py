import json
from collections import Counter

import numpy as np
import pytest
import yaml

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, SPECIALS, numbered_corpus, row_numbers, write_lines


@pytest.fixture
def config(tmp_path):
    def write(**settings):
        return f"--config={write_lines(tmp_path / 'config.yaml', [yaml.safe_dump(settings)])}"

    return write


def test_a_config_equals_its_flags_and_flags_win(build, config, tmp_path):
    flags = numbered_corpus(tmp_path, 40)
    given = config(
        source=f"{tmp_path}/train.en",
        target=[f"{tmp_path}/train.cs"],
        vocab=f"{tmp_path}/digits.txt",
        pack=True,
        seed=5,
        num_shards=None,
    )
    assert build(given).hashes() == build(*flags, "--pack", "--seed=5").hashes()
    assert build(given, "--seed=6").hashes() == build(*flags, "--pack", "--seed=6").hashes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nsequence_lenght: 8", "line 2: there is no key 'sequence_lenght'. Did you mean sequence_length?"),
        ("seed: many", "line 1: seed: 'many' is not a whole number"),
        ("pack: perhaps", "line 1: pack: 'perhaps' is not one of"),
        ("seed: 1\nseed: 2", "line 2: seed stands twice"),
        ("seed: [1", "is not YAML"),
        ("corpora:\n  - name: a\n    wieght: 2", "line 3: there is no key 'wieght'"),
        ("corpora:\n  - name: a\n    source: x", "In the corpus a: --source needs --target"),
        ("", "There is no input"),
        pytest.param("seed: 1\nsource: " + "[" * 100_000, "line 2: lists and mappings are nested over 20", id="deep"),
        pytest.param("".join(f"{' ' * n}a:\n" for n in range(900)), "line 21: lists and mappings", id="indented"),
        pytest.param("#" * (16 << 20), "a config file may have 16 MiB", id="large"),
        ("? &a [*a, *a]\n: 1", "line 1: a key is a list or a mapping"),
    ],
)
def test_a_mistake_in_a_config_is_named(refused, tmp_path, text, message):
    assert message in refused(f"--config={write_lines(tmp_path / 'c.yaml', [text])}")


@pytest.fixture
def corpora(tmp_path):
    numbered_corpus(tmp_path, 1600, name="large")
    rows = (" ".join(f"{n:06d}") for n in range(2000, 2100))
    small = write_lines(tmp_path / "small.csv", [f"x;{row};{row}" for row in rows] + ["x;;x"])
    large = {"name": "large", "source": f"{tmp_path}/large.en", "target": f"{tmp_path}/large.cs"}
    return large, {"name": "small", "input": str(small), "source_field": 2, "target_field": 3}


def test_weights_and_tags(build, refused, config, corpora, tmp_path, shrink):
    given = config(corpora=[corpora[0] | {"weight": 0.5}, corpora[1] | {"weight": 2.5, "tag": "<2cs>"}], num_shards=2)
    assert "has no token <2cs>" in refused(given, f"--vocab={tmp_path}/digits.txt")
    vocabulary = f"--vocab={write_lines(tmp_path / 'v', [*SPECIALS, *'0123456789x', '<2cs>'])}"
    built = build(given, vocabulary)
    records, counts = built.records(), built.counts()
    numbers = row_numbers(records["decoder_targets"])
    times = Counter(numbers)
    assert {times[n] for n in range(2000, 2100)} == {2, 3} and {times[n] for n in range(1600)} == {0, 1}
    assert (records["encoder_inputs"][:, 0] == 15).tolist() == [n >= 2000 for n in numbers]
    kept, copies = sum(n < 2000 for n in numbers), sum(n >= 2000 for n in numbers)
    assert 740 < kept < 860 and 235 < copies < 265 and counts["read"] == 1701
    tokens = np.count_nonzero(np.hstack([records["encoder_inputs"], records["decoder_targets"]]), axis=1)
    small, large = np.bincount(np.less(numbers, 2000), tokens)
    assert counts["corpora"] == {
        "large": {"examples": kept, "dropped": 1600 - kept, "repeats": 0, "tokens": large},
        "small": {"examples": 100, "dropped": 1, "repeats": copies - 100, "tokens": small},
    }
    shrink()
    assert build(f"--config={built.folder}/manifest.json", "--direct_num_workers=3").hashes() == built.hashes()


def test_a_temperature_lifts_the_smaller_corpus(build, config, corpora):
    built = build(config(corpora=list(corpora), temperature=2), "--tokenizer=byte")
    assert [each["repeats"] for each in built.counts()["corpora"].values()] == [0, pytest.approx(298, abs=5)]


@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece", "char"])
def test_a_learned_vocabulary_gets_the_tags(build, config, kind):
    corpus = {"name": "a", "input": f"{SAMPLE}/train.cs", "tag": "<cs>", "weight": 2}
    built = build(
        config(task="lm", corpora=[corpus], tokenizer=kind, vocab_size=200, sequence_length=8, no_shuffle=True)
    )
    assert open_dataset(built.folder)._tokenizers["text"].id_to_token(int(built.records()["inputs"][0, 0])) == "<cs>"
    tokens = built.counts()["filled"]["text"]
    assert built.counts()["corpora"]["a"] == {"examples": 300, "dropped": 0, "repeats": 300, "tokens": tokens}


def test_the_summary_as_json(build, tmp_path):
    flags = [*numbered_corpus(tmp_path, 4), "--json", "--append"]
    first = build(*flags)
    later = [build(*flags, *more, output=first.folder) for more in ([], numbered_corpus(tmp_path, 2, name="more"))]
    summaries = [json.loads(built.out) for built in (first, *later)]
    assert [(each["status"], each["splits"]["train"]["read"]) for each in summaries] == [
        ("built", 4),
        ("up_to_date", 4),
        ("appended", 6),
    ]
    assert summaries[2]["added"]["train"]["examples"] == 2
