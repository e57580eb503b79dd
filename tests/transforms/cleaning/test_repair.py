import json

import pytest

import beam_pipeline
from tests.helpers import DATA, NTREX, lines_of, needs_data, write_lines
from transforms.cleaning.noise.mojibake import has_mojibake
from transforms.cleaning.repair import repaired
from transforms.core.ragged import Ragged


def test_rows_are_mended_before_the_rules_and_in_every_split(build, tmp_path):
    pairs = [
        ("It&apos;s &quot;fine&quot;", "DÄ›kujeme za vaĹˇi objednĂˇvku."),
        ("&nbsp;", "x"),
        ("“ﬁne” &c;", "<b>a</b>"),
    ]
    pairs += [("AT&T “ﬁne”", "zvlášť")]
    train = write_lines(tmp_path / "train.jsonl", (json.dumps({"source": s, "target": t}) for s, t in pairs))
    valid = write_lines(tmp_path / "valid.jsonl", [json.dumps({"source": "cafÃ©", "target": "Q&amp;A"})])
    flags = [f"--input={train}", f"--valid_input={valid}", "--source_template=<2cs> {source}", "--output_format=text"]
    built = build(*flags, "--repair", "--clean=all", "--no_shuffle")
    assert lines_of(built.folder / "train/part-00000.source") == ['<2cs> It\'s "fine"', "<2cs> AT&T “ﬁne”"]
    assert lines_of(built.folder / "train/part-00000.target") == ["Děkujeme za vaši objednávku.", "zvlášť"]
    assert lines_of(built.folder / "valid/part-00000.source") == ["<2cs> café"]
    assert beam_pipeline.open_dataset(built.folder).text("valid") == ["Q&A"]


@needs_data
@pytest.mark.parametrize("language", NTREX)
def test_sound_text_stays_and_misread_text_comes_back(language):
    lines = lines_of(DATA / "ntrex" / f"{language}.txt")
    assert sum(map(str.__ne__, repaired(Ragged.of_text(lines)).strings(), lines)) <= 2
    misread = [line.encode().decode("latin-1") for line in lines[:200]]
    assert sum(map(str.__eq__, repaired(Ragged.of_text(misread)).strings(), lines)) >= 195


def test_a_letter_that_a_tokenizer_has_torn_is_left_for_the_rule():
    torn = ["fÃƒÂ ¼ r", "zÃ ¶ gern", "KlГ ¶ ster", "Ã ¼ ber"]
    mended = repaired(Ragged.of_text([*torn, "AMANHÃ © 2020", "Буква Г « и"]))
    assert mended.strings()[:4] == torn and has_mojibake(mended).tolist() == [True] * 4 + [False] * 2
