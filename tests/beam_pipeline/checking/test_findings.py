"""A build and its plan say the same about the data, and an error publishes nothing."""

import json

import pytest

import beam_pipeline
from tests.helpers import DATA, SAMPLE, SAMPLE_VOCABULARIES, SPECIALS, lines_of, needs_data, tree_of, write_lines

SIDES = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]
ENGLISH, CZECH = lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs")


def kinds(printed):
    return {(each["code"], each["level"]) for each in json.loads(printed)["findings"] if each["level"] != "note"}


@pytest.fixture
def findings(build, command):
    """Plan and build, see that both find the same, and give that."""

    def run(*flags, status=0):
        built = build(*flags, "--json", status=status)
        assert kinds(command("plan", *flags, "--json", status=status).out) == kinds(built.out)
        assert built.folder.exists() == (status == 0)
        return kinds(built.out), built

    return run


def test_a_finding_is_in_the_result_the_manifest_and_the_report(tmp_path):
    rows = write_lines(tmp_path / "rows.txt", ["a"] * 9 + ["a a a a a a"])
    vocabulary = write_lines(tmp_path / "vocab", [*SPECIALS, "a"])
    keywords = {"task": "lm", "input": rows, "vocab": vocabulary, "sequence_length": 4, "overlong": "drop"}
    result = beam_pipeline.build(**keywords, output=tmp_path / "out", no_serving_graph=True)
    (finding,) = [each for each in result.findings if each.code == "too_long"]
    assert finding.level == "warning" and result.warnings == [finding.message]
    assert vars(finding) in result.manifest["findings"] and vars(finding) in result.as_dict()["findings"]
    assert "keeps 99%" in (tmp_path / "out/report.html").read_text()
    with pytest.raises(beam_pipeline.InputError) as refusal:
        beam_pipeline.build(**keywords, output=tmp_path / "other", min_rows=10, no_serving_graph=True)
    assert [(each.code, each.level) for each in refusal.value.findings] == [("min_rows", "error")]


def test_allow_takes_only_its_codes(refused):
    assert "'min_rows' is not one of overlap, " in refused(*SIDES, "--allow=lost_text,min_rows")


@pytest.mark.parametrize(
    ("unknown_rows", "expected"), [(0, set()), (3, {("unknown_tokens", "warning")}), (6, {("lost_text", "error")})]
)
def test_lost_text_is_measured_in_characters(findings, tmp_path, unknown_rows, expected):
    """Each unknown row is one token among a thousand, but holds a hundredth of the characters."""
    rows = write_lines(tmp_path / "rows.txt", ["a " * 20] * (100 - unknown_rows) + ["ก" * 20] * unknown_rows)
    flags = ["--task=lm", f"--input={rows}", f"--vocab={write_lines(tmp_path / 'vocab', [*SPECIALS, 'a'])}"]
    found, built = findings(*flags, status=2 if unknown_rows > 5 else 0)
    assert found == expected
    assert (f"{unknown_rows}.0% of the characters in the text of train" in built.err) == bool(unknown_rows)


def test_lost_text_names_the_flag_that_mends_it_and_can_be_allowed(findings, tmp_path):
    upper = write_lines(tmp_path / "upper.en", [line.upper() for line in ENGLISH])
    flags = [f"--source={upper}", SIDES[1], *SAMPLE_VOCABULARIES[:2]]
    found, built = findings(*flags, status=2)
    assert ("lost_text", "error") in found
    assert "--lowercase mends that. If you mean it, pass --allow=lost_text." in built.err
    assert ("lost_text", "warning") in findings(*flags, "--allow=lost_text")[0]
    assert findings(*flags, "--lowercase")[0] == set()


@needs_data
def test_wordpiece_on_thai_is_refused(refused):
    sides = [f"--source={DATA}/ntrex/eng.txt", f"--target={DATA}/ntrex/tha.txt", "--sequence_length=512"]
    assert "of the characters in the target of train become unknown" in refused(*sides, "--tokenizer=wordpiece")


def test_lost_text_is_found_beyond_the_first_rows(refused, tmp_path, shrink):
    shrink()
    rows = write_lines(tmp_path / "rows.txt", ["a a a"] * 18_000 + ["b b b"] * 2_000)
    message = refused("--task=lm", f"--input={rows}", f"--vocab={write_lines(tmp_path / 'vocab', [*SPECIALS, 'a'])}")
    assert "--allow=lost_text" in message


def night(folder, name, sources, targets):
    write_lines(folder / f"{name}.en", sources)
    write_lines(folder / f"{name}.cs", targets)
    return [f"--source={folder}/*.en", f"--target={folder}/*.cs", *SAMPLE_VOCABULARIES]


@pytest.mark.parametrize(("blank", "status"), [(10, 0), (11, 2)])
def test_one_file_that_is_mostly_dropped_is_refused_among_good_ones(findings, tmp_path, blank, status):
    night(tmp_path, "good", ENGLISH[20:], CZECH[20:])
    flags = night(tmp_path, "poor", ENGLISH[:20], [""] * blank + CZECH[blank:20])
    found, built = findings(*flags, status=status)
    assert found == ({("mostly_dropped", "error")} if status else set())
    assert ("poor.en: 11 of its 20 rows would be dropped (11 as empty)" in built.err) == bool(status)


def test_rows_that_the_user_asked_to_drop_and_blank_lines_refuse_nothing(findings, tmp_path):
    assert findings(*SIDES, *SAMPLE_VOCABULARIES, "--max_length=7")[1].counts()["dropped"]["too_long"] > 150
    assert findings("--task=lm", f"--input={write_lines(tmp_path / 'spaced.txt', ['Words.', '', ''] * 20)}")[0] == set()


@pytest.mark.parametrize("flags", [[], ["--min_length=2"]])
def test_a_night_that_adds_no_row_is_refused_and_its_corrected_file_taken(build, tmp_path, flags):
    flags = [*flags, *night(tmp_path / "in", "1", ENGLISH[:50], CZECH[:50]), "--append"]
    folder = build(*flags).folder
    before = tree_of(folder)
    night(tmp_path / "in", "2", ENGLISH[50:52], ["a" if "--min_length=2" in flags else ""] * 2)
    assert "--allow=mostly_dropped" in build(*flags, output=folder, status=2).err and tree_of(folder) == before
    night(tmp_path / "in", "2", ENGLISH[50:52], CZECH[50:52])
    assert build(*flags, output=folder).counts()["examples"] == 52


def test_a_night_of_duplicates_is_no_fault(build, tmp_path):
    flags = [*night(tmp_path / "in", "1", ENGLISH[:50], CZECH[:50]), "--append", "--dedup=exact"]
    folder = build(*flags).folder
    night(tmp_path / "in", "2", ENGLISH[9:3:-1], CZECH[9:3:-1])
    assert build(*flags, output=folder).counts()["dropped"] == {"duplicate": 6}


def test_the_length_that_the_warning_names_keeps_99_percent(findings, tmp_path):
    side = write_lines(tmp_path / "side", ["x" * length for length in (*[5] * 180, *range(21, 41))])
    other = write_lines(tmp_path / "other", ["y"] * 200)
    flags = [f"--source={side}", f"--target={other}", "--tokenizer=byte", "--overlong=drop_train"]
    found, built = findings(*flags, "--sequence_length=16")
    assert found == {("too_long", "warning")} and "--sequence_length=38 keeps 99% of the rows" in built.err
    enough = findings(*flags, "--sequence_length=38")[1]
    assert enough.counts()["dropped"] == {"too_long": 2} and "--sequence_length=40 keeps all" in enough.err


def test_held_out_files_without_the_corporas_template_are_refused(findings, tmp_path):
    corpus = {"name": "a", "source": f"{SAMPLE}/train.en", "target": f"{SAMPLE}/train.cs"}
    config = write_lines(tmp_path / "c.yaml", [json.dumps({"corpora": [corpus | {"source_template": "say {source}"}]})])
    flags = [
        f"--config={config}",
        f"--valid_source={SAMPLE}/valid.en",
        f"--valid_target={SAMPLE}/valid.cs",
        "--tokenizer=byte",
        "--sequence_length=256",
    ]
    assert findings(*flags, status=2)[0] == {("held_out_template", "error")}
