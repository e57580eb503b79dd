"""The model that finds misaligned pairs, on a made-up language and on public corpora."""

import hashlib
import os
import subprocess
import sys
import time
from random import Random

import msgspec
import numpy as np
import pytest

from benchmarks.misalignment import broken_rules, judged_pairs, our_scores, plant
from tests.helpers import DATA, PROJECT, Built, lines_of, needs_data, thorough, write_lines
from tests.parity.environments import TRANSFORMERS
from transforms.cleaning.alignment import MIN_PAIRS, AlignmentModel, TooFewPairs, learn, learning
from transforms.cleaning.alignment.calibration import shares_of_good
from transforms.cleaning.alignment.words import characters
from transforms.core.ragged import Ragged


def made_up(count, seed=0):
    """Return pairs that translate word for word, but for some words that are left out."""
    draw = Random(seed).random

    def spelled(word, letters):
        return "".join(letters[word // 8**place % 8] for place in range(4))

    rows = [[int(600 * draw() * draw()) for _ in range(5 + int(12 * draw()))] for _ in range(count)]
    return tuple(
        [" ".join(spelled(word, letters) for word in row if draw() < 0.93) + "." for row in rows]
        for letters in ("abdefgik", "лмнопрсу")
    )


def ragged(*sides):
    return map(Ragged.of_text, sides)


@pytest.fixture(scope="module")
def model():
    return learn(*ragged(*made_up(2000)), seed=0)


@pytest.mark.parametrize("share", [0, 0.1, 0.4])
def test_the_cut_costs_its_share_of_the_good_pairs_whatever_the_noise(share):
    sources, targets = made_up(3000)
    targets, bad = plant(targets, share)
    scores = our_scores(sources, targets)
    assert scores.dtype == np.float32 and scores.min() >= 0 and scores.max() == 1
    for rate in (0.02, 0.05, 0.3):
        assert rate * 0.6 < (scores[~bad] < rate).mean() < rate * 1.4
    assert (scores[bad] < 0.02).sum() >= 0.98 * bad.sum()


def test_the_share_of_good_pairs_is_found_in_a_known_mixture():
    random = np.random.default_rng(0)
    good, bad, damaged = random.normal(3, 1, 40_000), random.normal(0, 1, 20_000), random.normal(0, 1, 20_000)
    scores, shares = shares_of_good(np.concatenate([good, bad]), damaged)
    assert (np.diff(scores) > 0).all() and (np.diff(shares) >= 0).all()
    np.testing.assert_allclose(shares, np.sort(good).searchsorted(scores) / len(good), atol=0.015)


def test_pairs_outside_the_sample_score_like_those_in_it(model):
    inside, outside = (model.scores(*ragged(*made_up(2000, seed))) for seed in (0, 1))
    for rate in (0.02, 0.1, 0.5):
        assert abs((inside < rate).mean() - (outside < rate).mean()) < 0.01 + rate / 15


def test_copies_of_a_misaligned_pair_do_not_vouch_for_it():
    sources, targets = made_up(1000)
    source, target = "zulu yankee xray whisky victor tango", "щука юла шина чай цапля хлеб"
    copies = [(f"{source.title() if n % 2 else source} {n}!", f"{target} {n}{' ещё' * (n % 7)}!") for n in range(50)]
    pair = list(ragged([source], [target]))
    without = learn(*ragged(sources, targets), seed=0)
    taught = learn(*ragged(*zip(*zip(sources, targets, strict=True), *copies, strict=True)), seed=0)
    likelihoods = [each.lexicon.measure(*pair)[0, 0] for each in (without, taught)]
    assert likelihoods == [0, 0]
    assert abs(taught.scores(*pair) - without.scores(*pair)) < 0.05


def test_a_score_depends_on_no_other_row(model):
    sources, targets = ragged(*made_up(5000, seed=2))
    rows = np.random.default_rng(0).permutation(5000)[:300]
    assert (model.scores(sources, targets)[rows] == model.scores(sources[rows], targets[rows])).all()
    assert model.scores(sources[:0], targets[:0]).shape == (0,)


def test_the_order_and_the_repeats_of_the_sample_do_not_count_but_the_seed_does(model):
    sources, targets = made_up(2000)
    assert (
        learn(*ragged(sources[::-1] + sources[:99], targets[::-1] + targets[:99]), seed=0).to_bytes()
        == model.to_bytes()
    )
    assert learn(*ragged(sources, targets), seed=1).to_bytes() != model.to_bytes()


@pytest.mark.parametrize(("limit", "value"), [("SAMPLE_ROWS", 300), ("SAMPLE_BYTES", 40_000)])
def test_no_more_than_the_bounds_is_learned_from(monkeypatch, limit, value):
    monkeypatch.setattr(learning, limit, value)
    with pytest.raises(TooFewPairs, match=r"there are [23]\d\d\."):
        learn(*ragged(*made_up(2000)), seed=0)


@pytest.mark.parametrize(
    ("sources", "count"),
    [([], 0), (made_up(MIN_PAIRS - 1)[0], MIN_PAIRS - 1), ([f"Page {n}" for n in range(5000)], 1)],
    ids=["none", "one too few", "one template"],
)
def test_a_small_corpus_is_refused(sources, count):
    with pytest.raises(TooFewPairs, match=f"at least 500 pairs .* there are {count}"):
        learn(*ragged(sources, sources), seed=0)


@pytest.mark.parametrize("target", ["", "yes", "\0 😀"])
def test_targets_that_teach_nothing_are_refused(target):
    with pytest.raises(TooFewPairs, match="Most pairs look no better"):
        our_scores(made_up(MIN_PAIRS)[0], [target] * MIN_PAIRS)


def test_an_empty_or_cut_side_scores_low(model):
    sources, targets = made_up(200, seed=3)
    assert model.scores(*ragged(sources, [""] * 200)).max() < 0.02
    assert (model.scores(*ragged(sources, [each[: len(each) // 3] for each in targets])) < 0.02).mean() > 0.9


def test_long_rows_are_judged_in_no_more_time_than_short_ones(model):
    sources, targets = (" ".join(side) * 20 for side in made_up(2000, seed=4))
    pairs = list(ragged([sources, sources, "!" * 10**6], [targets, targets[len(targets) // 40 :], "!" * 10**6]))
    model.scores(*pairs)
    started = time.process_time()
    aligned, shifted, _ = model.scores(*pairs)
    assert time.process_time() - started < 0.5
    assert shifted < 0.02 < aligned


def test_a_stored_model_gives_the_same_scores(model):
    restored, pairs = AlignmentModel.from_bytes(model.to_bytes()), list(ragged(*made_up(500, seed=5)))
    assert restored.to_bytes() == model.to_bytes()
    assert (restored.scores(*pairs) == model.scores(*pairs)).all()


def test_damaged_and_newer_models_are_refused(model):
    stored = msgspec.msgpack.decode(model.to_bytes())
    changes = ({"folds": 3}, {"folds": 0}, {"weights": [1.0]}, {"entries": b"\xff" * len(stored["entries"])})
    for data in (b"", model.to_bytes()[:-9], *(msgspec.msgpack.encode(stored | change) for change in changes)):
        with pytest.raises(ValueError, match="cut short or damaged"):
            AlignmentModel.from_bytes(data)
    with pytest.raises(ValueError, match="has version 2"):
        AlignmentModel.from_bytes(msgspec.msgpack.encode({"version": 2}))


def test_the_bytes_never_change(model):
    """Stored models judge later appends. Whoever changes the words or the measures needs a new version."""
    table = np.array([characters()[name] for name in characters().dtype.names], "<i4")
    pieces = table.tobytes(), model.to_bytes(), model.scores(*ragged(*made_up(500, seed=6))).tobytes()
    assert [hashlib.sha256(each).hexdigest()[:12] for each in pieces] == [
        "52ab3c7c0571",
        "40e461161fc3",
        "4a2a8d9a3e0e",
    ]


@thorough
def test_the_bytes_are_the_same_on_a_processor_without_wide_vectors(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_the_bytes_never_change"]
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    plain["NPY_DISABLE_CPU_FEATURES"] = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
    subprocess.run(command, env=os.environ | plain, cwd=PROJECT, check=True)


@needs_data
@pytest.mark.parametrize(("language", "least"), [("deu", 0.97), ("zho-CN", 0.9), ("jpn", 0.85), ("tha", 0.97)])
def test_the_next_sentence_of_a_news_story_is_caught_in_any_script(language, least):
    targets, bad = plant(lines_of(DATA / "ntrex" / f"{language}.txt"), 0.1)
    dropped = our_scores(lines_of(DATA / "ntrex/eng.txt"), targets) < 0.05
    assert dropped[bad].mean() > least and dropped[~bad].mean() < 0.07


@needs_data
def test_most_of_a_crawls_misaligned_pairs_are_caught():
    sources, targets, labels = judged_pairs("cs")
    dropped = broken_rules(sources, targets) | (our_scores(sources, targets) < 0.05)
    assert dropped[labels == "A"].mean() > 0.55 and dropped[labels == "V"].mean() < 0.07


@needs_data
@thorough
def test_an_encoder_catches_what_the_alignment_leaves_in_doubt(tmp_path):
    sources = lines_of(DATA / "ntrex/eng.txt")[:700]
    targets, bad = plant(lines_of(DATA / "ntrex/jpn.txt")[:700], 0.1)
    flags = [f"--source={write_lines(tmp_path / 'en', sources)}", f"--target={write_lines(tmp_path / 'ja', targets)}"]
    flags += ["--drop_misaligned", "--false_drop_rate=0.01", f"--score={PROJECT}/examples/second_opinion.py:meaning"]
    flags += ["--min_score=0.3", "--output_format=text", f"--output={tmp_path}/out"]
    TRANSFORMERS.run("command.py", {"flags": flags})
    reasons = dict(Built(tmp_path / "out").reasons())
    dropped = np.isin(np.arange(1, 701), list(reasons))
    assert dropped[bad].mean() > 0.8 and dropped[~bad].mean() < 0.08
    assert list(reasons.values()).count("low_score") > 20
