import json

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.mixing import ROWS, config, corpus, rows_in, tokens_in, tokens_in_unmixed, with_shares
from tests.released.cases import digest_of

MIX = {"a": 60, "b": 20, "c": 20}
EXPECTED = pytest.approx([0.6, 0.2, 0.2], rel=0.01)


@pytest.fixture(scope="module")
def built(build_once, tmp_path_factory):
    def run(shares=None, **settings):
        folder = tmp_path_factory.mktemp("raw")
        corpora = with_shares(folder, **shares) if shares else [corpus(folder, name) for name in ROWS]
        return build_once(config(folder, corpora, mix_on_read=True, **settings))

    return run


@pytest.fixture(scope="module")
def running(built):
    return built(task="lm", concatenate=True, sequence_length=16, layout="huggingface")


@pytest.fixture(scope="module")
def pairs(built):
    return built(MIX, sequence_length=80)


def shares(ids):
    tokens = tokens_in(ids)
    return tokens / tokens.sum()


def running_shares(batches):
    tokens = tokens_in_unmixed(batch["input_ids"] for batch in batches)
    return tokens / tokens.sum()


def both_sides(batches):
    return [ids for inputs, targets in batches for ids in (inputs["encoder_inputs"], targets)]


def test_running_text_is_mixed_by_tokens_unless_rows_are_asked_for(torch, running):
    options = {"mix": MIX, "shuffle": True, "repeat": 3}
    assert running_shares(running.numpy(**options)) == EXPECTED
    assert running_shares(running.numpy(**options, mix_by="rows"))[1] > 0.4
    assert len({digest_of(reader(**options)) for reader in (running.numpy, running.torch, running.tensorflow)}) == 1


def test_a_temperature_evens_out_the_tokens(running):
    roots = np.sqrt(tokens_in(record["input_ids"] for record in running.records()))
    mixed = running_shares(running.numpy(temperature=2, repeat=3))
    assert mixed == pytest.approx(roots / roots.sum(), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"max_tokens": 400}, {"mix": MIX, "mix_by": "tokens", "bucket": True}])
def test_the_configs_shares_are_the_default_and_count_tokens(pairs, options):
    assert shares(both_sides(pairs.numpy(shuffle=True, repeat=30, **options))) == EXPECTED


def test_pairs_are_mixed_by_rows_unless_tokens_are_asked_for_also_when_packed(pairs, built):
    names = [name for inputs, _ in pairs.numpy(mix=MIX) for name, _ in rows_in(inputs["encoder_inputs"])]
    assert [names.count(name) / len(names) for name in MIX] == EXPECTED
    packed = built(pack=True, sequence_length=80)
    assert shares(both_sides(packed.numpy(mix=MIX, mix_by="tokens", repeat=30))) == EXPECTED


def test_records_hold_the_mix_with_every_record_in_it(torch, pairs, running):
    mixed = list(torch.utils.data.DataLoader(pairs.torch_records(), 64, shuffle=True))
    assert shares(both_sides(mixed)) == EXPECTED
    assert len({row for inputs, _ in mixed for row in rows_in(inputs["encoder_inputs"])}) == sum(ROWS.values())
    assert len(pairs.records()) == sum(ROWS.values()) and len(pairs.torch_records(corpus="c")) == ROWS["c"]
    records = running.torch_records(mix=MIX)
    assert running_shares(records[number] for number in range(500)) == EXPECTED
    assert digest_of([records[-1]]) == digest_of([running.records(mix=MIX)[len(records) - 1]])
    assert repr(running.records(mix=MIX)) != repr(running.records(mix=MIX | {"a": 61}))
    assert digest_of(running.torch_records()) == digest_of(running.records())


def test_megatron_gets_the_shares_as_weights_also_after_an_append(build, command, tmp_path):
    def blended(*flags):
        blend = json.loads(command("blend", folder, *flags).out)["train"]
        parts = (shares([np.fromfile(f"{prefix}.bin", np.uint16)]) for prefix in blend[1::2])
        return np.average(list(parts), axis=0, weights=list(map(float, blend[::2])))

    settings = {"task": "lm", "output_format": "megatron", "mix_on_read": True, "num_shards": 5}
    folder = build(config(tmp_path, with_shares(tmp_path, a=60, b=20), **settings)).folder
    assert blended() == pytest.approx([0.75, 0.25, 0])
    lacking = build(config(tmp_path, [corpus(tmp_path, "c")], **settings), "--append", output=folder, status=2)
    assert "c has no share" in lacking.err
    appended = build(config(tmp_path, with_shares(tmp_path, c=20), **settings), "--append", output=folder)
    assert "a reader gives c " in appended.out
    assert blended() == pytest.approx([0.6, 0.2, 0.2])
    assert blended("--mix", "a=1", "c=3") == pytest.approx([0.25, 0, 0.75])
    assert "There is no corpus 'x'" in command("blend", folder, "--mix=x=1", status=2).err
    assert "names no corpus" in command("blend", folder, "--mix=1", status=2).err


def test_a_state_keeps_its_mix_of_tokens_over_an_append(build, tmp_path):
    corpora = with_shares(tmp_path, a=1, c=1)
    folder = build(config(tmp_path, corpora, mix_on_read=True)).folder
    batches = open_dataset(folder).numpy(shuffle=True)
    next(batches)
    state, rest = batches.state(), digest_of(batches)
    corpora[1]["input"] = [corpora[1]["input"], corpus(tmp_path, "c", range(100, 130))["input"]]
    build(config(tmp_path, corpora, mix_on_read=True), "--append", output=folder)
    assert digest_of(open_dataset(folder).numpy(shuffle=True, state=state)) == rest


def test_a_dataset_of_an_earlier_release_keeps_rows_and_gets_no_partial_count_of_tokens(torch, build, tmp_path):
    corpora, settings = [corpus(tmp_path, "a"), corpus(tmp_path, "b", weight=2)], {"task": "lm", "concatenate": True}
    built = build(config(tmp_path, corpora, mix_on_read=True, **settings))
    options = {"mix": {"a": 1, "b": 1}, "shuffle": True}
    by_rows, manifest = digest_of(open_dataset(built.folder).numpy(**options, mix_by="rows")), built.manifest
    manifest["settings"]["shares_by"] = manifest["defaults"]["shares_by"] = "rows"  # as `upgrade` gives it
    for counts in manifest["splits"]["train"]["corpora"].values():
        del counts["tokens"]
    (built.folder / "manifest.json").write_text(json.dumps(manifest))
    data = open_dataset(built.folder)
    assert digest_of(data.numpy(**options)) == by_rows and len(data.torch_records()) == len(data.records())
    corpora[0]["input"] = [corpora[0]["input"], corpus(tmp_path, "a", range(700, 800))["input"]]
    build(config(tmp_path, corpora, mix_on_read=True, **settings), "--append", output=built.folder)
    with pytest.raises(ValueError, match="no count of the tokens of a"):
        open_dataset(built.folder).numpy(mix_by="tokens")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix_by": "words"}, 'must be "rows" or "tokens"'),
        ({"mix_by": "rows"}, "The shares of the config count tokens"),
        ({"mix_by": "tokens", "corpus": "a"}, "corpus reads one alone"),
    ],
)
def test_a_unit_without_a_meaning_is_refused(pairs, options, message):
    for reader in (pairs.numpy, pairs.records):
        with pytest.raises(ValueError, match=message):
            reader(**options)
