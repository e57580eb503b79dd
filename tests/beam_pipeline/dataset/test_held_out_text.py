"""From a prediction back to its row: the text of valid and test, and decoding packed records."""

import json

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, SAMPLE_VOCABULARIES, digits_vocabulary, lines_of, numbered_corpus, write_lines


def test_text_is_as_the_input_had_it_and_keeps_the_places_of_dropped_rows(build, command, tmp_path):
    sources = ['  ﬁne "Day"\u2028%s ', "", "a " * 99, b"bad \xff", "Last"]
    targets = ["DOBRÝ\u00a0den\t\\", "Sám", "Dlouhý", "Špatný", "Poslední"]
    built = build(
        *(f"--source={SAMPLE}/test.en", f"--target={SAMPLE}/test.cs", *SAMPLE_VOCABULARIES),
        f"--test_source={write_lines(tmp_path / 'en', sources)}",
        f"--test_target={write_lines(tmp_path / 'cs', targets)}",
        *("--normalize=nfkc", "--fold_spaces", "--source_template=to Czech: {source}", "--overlong=drop", "--row_ids"),
    )
    data = open_dataset(built.folder)
    assert data.text("test") == targets
    assert data.text("test", side="source") == [*sources[:3], "bad \ufffd", "Last"]
    assert next(data.numpy("test"))[0]["row_ids"].tolist() == [0, 4]
    assert "test lost 3 of its 5 rows (1 as bad_encoding, 1 as empty, 1 as too_long)" in built.err
    for arguments, message in (({"split": "train"}, "Only valid and test"), ({"split": "test", "corpus": "x"}, "none")):
        with pytest.raises(ValueError, match=message):
            data.text(**arguments)
    (built.folder / "text/test.jsonl").write_bytes((built.folder / "text/test.jsonl").read_bytes().swapcase())
    with pytest.raises(OSError, match=r"test\.jsonl is damaged"):
        data.text("test")
    assert "text/test.jsonl is damaged" in str(command("verify", built.folder, status=None))


def test_row_ids_index_the_text_of_carved_splits_by_corpus_and_after_an_append(build, tmp_path, shrink):
    corpus = {"name": "en-cs", "source": f"{tmp_path}/night*.en", "target": f"{tmp_path}/night*.cs"}
    config = write_lines(tmp_path / "c.yaml", [json.dumps({"corpora": [corpus | {"reverse": {"name": "cs-en"}}]})])
    flags = [f"--config={config}", f"--vocab={digits_vocabulary(tmp_path)}", "--test_fraction=0.1", "--row_ids"]
    flags += ["--max_length=16", "--sequence_length=15", "--overlong=drop", "--append", "--direct_num_workers=2"]
    shrink()
    for night in (0, 1):
        numbered_corpus(tmp_path, 900, first=900 * night, name=f"night{night}")
        built = build(*flags, output=tmp_path / "data")
    data, counts = open_dataset(built.folder), built.counts("test")
    assert len(data.text("test")) == counts["read"] > counts["examples"] > 150  # Too long rows keep their places.
    for name in (None, "en-cs", "cs-en"):
        inputs, targets = next(data.numpy("test", 999, corpus=name))
        for side, ids in (("source", inputs["encoder_inputs"]), ("target", targets)):
            text = data.text("test", side, corpus=name)
            assert [text[row] for row in inputs["row_ids"]] == data.decode(ids, side)
    assert data.text("test", "source", corpus="en-cs") == data.text("test", "target", corpus="cs-en")

    rows = [
        line for night in "01" for language in ("cs", "en") for line in lines_of(tmp_path / f"night{night}.{language}")
    ]
    inputs, targets = next(data.numpy("train", 9999))
    assert [rows[row] for row in inputs["row_ids"]] == data.decode(targets)
    assert "row_ids" not in next(data.numpy("train", row_ids=False))[0]


def test_decode_gives_every_example_of_a_packed_record_but_not_what_a_sampler_adds(build, tmp_path):
    flags = numbered_corpus(tmp_path, 40)
    built = build(*flags, "--pack", "--no_shuffle", "--row_ids")
    data = open_dataset(built.folder)
    inputs, targets = next(data.numpy("train", 99))
    rows = inputs["row_ids"][inputs["row_ids"] >= 0]
    english, czech = (np.array(lines_of(tmp_path / f"train.{language}"))[rows].tolist() for language in ("en", "cs"))
    assert len(targets) < 15 and data.decode(targets) == czech
    assert data.decode(targets[0]) == czech[0]
    assert data.decode(inputs["encoder_inputs"], "source", segments=inputs) == english
    assert data.decode(inputs["decoder_inputs"], segments=inputs["decoder_segment_ids"]) == czech
    with pytest.raises(ValueError, match="segment ids of the same side"):
        data.decode(targets, segments=inputs["decoder_segment_ids"][0])

    start, end, one, two = 2, 3, 5, 6
    for generated in ([start, one, end, two, end, 0], [one, end, two, two, two, two], [one, end, end, two, end, 0]):
        assert data.decode(generated) == "1" and data.decode([generated, [two, end, 0, 0, 0, 0]]) == ["1", "2"]


def test_shards_of_text_keep_the_original_too(build):
    flags = [f"--source={SAMPLE}/valid.en", f"--target={SAMPLE}/valid.cs", "--output_format=text", "--lowercase"]
    built = build(*flags, f"--test_source={SAMPLE}/test.en", f"--test_target={SAMPLE}/test.cs")
    assert open_dataset(built.folder).text("test") == lines_of(SAMPLE / "test.cs")


def test_a_dataset_of_the_first_release_says_that_it_has_no_text():
    with pytest.raises(ValueError, match="An earlier release wrote valid"):
        open_dataset(SAMPLE.parent.parent / "tests/released/earliest").text("valid")
