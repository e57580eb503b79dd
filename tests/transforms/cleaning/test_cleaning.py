import json
import random
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from tests.helpers import (
    DATA,
    NTREX,
    SAMPLE,
    SAMPLE_VOCABULARIES,
    first_cases,
    lines_of,
    needs_data,
    numbered_corpus,
    row_numbers,
    write_lines,
)
from transforms.cleaning.normalization import Normalization
from transforms.core import text
from transforms.core.ragged import Ragged

SAMPLE_FLAGS = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]


@pytest.fixture
def pairs(tmp_path):
    def write(rows, name="rows", prefix=""):
        sides = (("source", "en", 0), ("target", "cs", 1))
        return [
            f"--{prefix}{side}={write_lines(tmp_path / f'{name}.{end}', [row[n] for row in rows])}"
            for side, end, n in sides
        ]

    return write


@given(st.lists(st.text("az\u030c\u0301žﬁ①\xa0 \t\x1c한\u1100\u1161")), st.sampled_from(["nfc", "nfkc"]))
def test_normalizing_and_counting_are_pythons(rows, form):
    column = Ragged.of_text(rows)
    assert Normalization(form=form).rewrite(column).strings() == [
        unicodedata.normalize(form.upper(), row) for row in rows
    ]
    assert text.count_words(column).tolist() == [len(row.split()) for row in rows]
    assert text.count_characters(column).tolist() == list(map(len, rows))


def test_each_rule_has_its_reason_and_spares_valid(build, pairs):
    rows = [
        ("a a", "a\xa0\xada"),
        ("a", "a a"),
        ("a " * 9, "a " * 8),
        ("a a", "a " * 5),
        ("a a a a", "na na"),
        ("ω ω a", "a na"),
        ("\u200b", "a"),
    ]
    rules = [
        "--fold_spaces",
        "--min_length=2",
        "--max_length=8",
        "--max_length_ratio=2",
        "--drop_untranslated",
        "--max_unknown_share=0.5",
    ]
    built = build(*pairs(rows), *pairs(rows[:-1], "valid", "valid_"), *SAMPLE_VOCABULARIES, *rules, "--allow=overlap")
    assert dict(built.reasons()) == {
        1: "untranslated",
        2: "too_short",
        3: "too_long",
        4: "length_ratio",
        6: "unknown_share",
        7: "empty",
    }
    assert built.counts("valid")["examples"] == 6


def test_rows_in_the_wrong_language_go(build, refused, pairs):
    rows = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))
    rows[7] = (rows[7][0], "Die Kinder spielen heute den ganzen Nachmittag im Garten ihrer Großmutter.")
    flags = [*pairs(rows), "--tokenizer=byte", "--sequence_length=128", "--source_language=en"]
    assert build(*flags, "--target_language=cs").reasons() == [(8, "wrong_language")]
    assert "does not know 'cz'" in refused(*flags, "--target_language=cz")


def test_exact_duplicates_name_the_first_occurrence_with_any_workers(build, pairs, shrink):
    draws = random.Random(0)
    rows = [(f"{draws.choice('aA')} {draws.randrange(900)}", str(draws.randrange(2))) for _ in range(4000)]
    firsts = {}
    expected = [
        (line, first)
        for line, (en, cs) in enumerate(rows, 1)
        if (first := firsts.setdefault((en.lower(), cs), line)) != line
    ]
    flags = [*pairs(rows), "--tokenizer=byte", "--lowercase", "--dedup=exact"]
    whole = build(*flags)
    shrink()
    built = build(*flags, "--direct_num_workers=3")
    assert [(reject["line"], reject["kept_line"]) for reject in built.rejects()] == expected
    assert (built.hashes(), built.manifest["state"]) == (whole.hashes(), whole.manifest["state"])


def test_near_duplicates(build, tmp_path):
    lines = lines_of(SAMPLE / "train.cs")
    document, other = " ".join(lines[:40]), " ".join(lines[40:80])
    rows = [
        "Je 5 hodin.",
        "je  5 hodin!",
        "Je 5 hodin.",
        "Jé 5 hodin.",
        "12",
        "13",
        document,
        document.replace(lines[9], "Něco jiného."),
        other,
        "Je 12 hodin.",
    ]
    built = build("--task=lm", f"--input={write_lines(tmp_path / 't', rows)}", "--dedup=near")
    assert [(r["line"], r["reason"], r["kept_line"]) for r in built.rejects()] == [
        (2, "near_duplicate", 1),
        (3, "duplicate", 1),
        (8, "near_duplicate", 7),
    ]


def test_decontaminate_drops_short_sides_and_holds_across_nights(build, pairs, tmp_path):
    pairs([("a", "b"), ("held", "c"), ("d", "out")], "night1")
    flags = [
        f"--source={tmp_path}/night*.en",
        f"--target={tmp_path}/night*.cs",
        "--tokenizer=byte",
        *pairs([("held", "out")], "v", "valid_"),
    ]
    assert not build(*flags).rejects()  # Short sides are shared by chance.
    flags += ["--decontaminate", "--dedup=exact", "--append"]
    built = build(*flags)
    assert built.reasons() == [(2, "contaminated"), (3, "contaminated")]
    for path in tmp_path.glob("night1.*"):
        path.unlink()
    pairs([("new", "one"), ("a", "b"), ("x", "out"), ("new", "one")], "night2")
    build(*flags, output=built.folder)
    later = [
        (r["line"], r["reason"], r.get("kept_file", "")[-9:], r.get("kept_line"))
        for r in built.rejects()
        if "night2" in r["file"]
    ]
    assert later == [(2, "duplicate", "night1.en", 1), (3, "contaminated", "", None), (4, "duplicate", "night2.en", 1)]
    assert "Took 1 of the earlier rows" in build(*flags, *pairs([("a", "b")], "t", "test_"), output=built.folder).err


def test_a_rows_split_depends_on_its_text_alone(build, tmp_path):
    flags = [*numbered_corpus(tmp_path, 2000), "--valid_fraction=0.1", "--test_fraction=0.05"]
    small = build(*flags)
    large = build(*flags, *numbered_corpus(tmp_path, 1000, first=2000, name="more")[:2])
    assert [round(small.counts(split)["read"], -2) for split in ("train", "valid", "test")] == [1700, 200, 100]
    for split in ("train", "valid", "test"):
        before, after = (row_numbers(built.records(split)["encoder_inputs"]) for built in (small, large))
        assert sorted(n for n in after if n < 2000) == sorted(before)
        assert (before == sorted(before)) == (split != "train")


def test_a_mostly_unreadable_file_stops_the_job_unless_allowed(build, refused, tmp_path):
    (tmp_path / "t").write_bytes((SAMPLE / "train.cs").read_text().encode("cp1250"))
    flags = [SAMPLE_FLAGS[0], f"--target={tmp_path}/t", *SAMPLE_VOCABULARIES]
    assert re.search(rf"{tmp_path}/t: 29\d of its 300 rows are not UTF-8.*--encoding", refused(*flags))
    assert build(*flags, "--max_unreadable=1").counts()["dropped"]["bad_encoding"] > 290


def test_a_wrong_vocabulary_is_refused_with_its_remedy(build, refused, tmp_path):
    assert "warning" not in build(*SAMPLE_FLAGS, *SAMPLE_VOCABULARIES).err
    assert "--lowercase mends that" in refused(*SAMPLE_FLAGS, *SAMPLE_VOCABULARIES[:2])
    assert "swapped?" in refused(
        *SAMPLE_FLAGS, f"--source_vocab={SAMPLE}/vocab.cs", f"--target_vocab={SAMPLE}/vocab.en", "--lowercase"
    )
    (tmp_path / "t").write_text((SAMPLE / "train.cs").read_text().replace(" v ", " v\xa0"))
    flags = [SAMPLE_FLAGS[0], f"--target={tmp_path}/t", *SAMPLE_VOCABULARIES]
    assert "U+00A0 (no-break space). --fold_spaces mends that" in build(*flags, status=None).err
    assert build(*flags, "--fold_spaces").hashes() == build(*SAMPLE_FLAGS, *SAMPLE_VOCABULARIES).hashes()


@pytest.mark.parametrize(
    ("flag", "passes"),
    [
        ("--min_rows=4", False),
        ("--max_dropped=0.2", False),
        ("--max_unknown_rate=0.2", False),
        ("--max_dropped=0.25", True),
    ],
)
def test_gates(build, pairs, flag, passes):
    built = build(
        *pairs([("a", "a"), ("ω", "a"), ("a", "a"), ("", "a")]),
        *SAMPLE_VOCABULARIES,
        "--allow=lost_text",
        flag,
        status=0 if passes else 2,
    )
    assert built.folder.exists() == passes and (flag in built.err) != passes
    assert passes or ".en, or loosen the limit" in built.err


def test_a_rise_in_unknown_tokens_is_reported(build, pairs):
    built = build(*SAMPLE_FLAGS, *SAMPLE_VOCABULARIES)
    assert (
        "source's share of unknown tokens rose"
        in build(*pairs([("ω", "a")]), *SAMPLE_VOCABULARIES, "--append", "--allow=lost_text", output=built.folder).err
    )
    assert open_dataset(built.folder).manifest["splits"]["train"]["examples"] == 301


def real_sides(name):
    paths = (
        [DATA / f"multi30k/train.{end}.gz" for end in ("en", "cs")]
        if name == "multi30k"
        else [DATA / f"ntrex/{end}.txt" for end in ("eng", name)]
    )
    return [lines_of(path) for path in paths]


@needs_data
@pytest.mark.parametrize("name", first_cases(["multi30k", "ces", "zho-CN", "tha"], 1))
def test_lost_lines_are_located_within_20(build, refused, tmp_path, name):
    (source, target), draws = real_sides(name), random.Random(name)

    def flags(lines):
        return [
            f"--source={write_lines(tmp_path / 's', source)}",
            f"--target={write_lines(tmp_path / 't', lines)}",
            "--tokenizer=byte",
            "--overlong=truncate",
        ]

    for _ in range(4):
        lost = draws.randrange(100, len(source) - 500)
        for lines in (
            target[:lost] + target[lost + 1 :],
            target[:lost] + target[lost + 1 : lost + 300] + target[lost + 302 :],
        ):
            message = refused(*flags(lines))
            found = int(re.search(r"near line ([\d,]+)", message)[1].replace(",", ""))
            assert abs(found - lost) <= 20 and source[found - 1].split()[0] in message
        message = refused(*flags([*target[:lost], *target[lost + 1 : lost + 200], "gained", *target[lost + 200 :]]))
        ((first, last),) = re.findall(r"lines (\d+) to (\d+) look shifted", message.replace(",", ""))
        assert abs(int(first) - lost) <= 30 and abs(int(last) - lost - 200) <= 30


@needs_data
def test_no_false_alarm_of_a_shift(build):
    corpora = [
        (f"multi30k/{split}.en.gz", f"multi30k/{split}.{end}.gz")
        for split in ("train", "val", "test")
        for end in ("cs", "de")
    ]
    for source, target in corpora + [("ntrex/eng.txt", f"ntrex/{name}.txt") for name in NTREX]:
        assert (
            "shifted"
            not in build(
                f"--source={DATA / source}", f"--target={DATA / target}", "--tokenizer=byte", "--overlong=truncate"
            ).err
        ), target


@pytest.mark.parametrize("task", ["lm", "chat", "bert"])
def test_different_sums_and_answers_are_no_near_duplicates(build, tmp_path, task):
    rows = [(f"What is {a} {sign} {b}?", "Let me see.") for a in range(10) for b in range(25) for sign in "+-"]
    rows += [("def f(a, b): return a + b", "Fine."), ("def f(a, b): return a - b", "Fine.")]
    if task != "lm":
        context = " ".join(lines_of(SAMPLE / "train.en")[:12])
        rows += [(f"{context} What happens?", answer) for answer in lines_of(SAMPLE / "valid.en")[:12]]
    rows.append((rows[0][0].upper(), rows[0][1]))
    lines = [json.dumps({"source": source, "target": target, "text": source}) for source, target in rows]
    flags = [f"--input={write_lines(tmp_path / 'rows.jsonl', lines)}", "--tokenizer=byte", "--sequence_length=1024"]
    assert build(f"--task={task}", *flags, "--dedup=near").reasons() == [(len(rows), "near_duplicate")]
