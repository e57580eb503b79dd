"""--filter and --rewrite in whole builds, and on single blocks."""

import json
import subprocess
import sys

import apache_beam as beam
import numpy as np
import pytest

import beam_pipeline
from beam_pipeline import InputError, batched, open_dataset
from beam_pipeline.errors import JobError, explained
from beam_pipeline.settings.keywords import settings_of
from tests.helpers import PROJECT, SAMPLE, Built, lines_of, numbered_corpus, thorough, tree_of, write_lines
from transforms.cleaning.functions.calling import filtered, rewritten
from transforms.cleaning.functions.loading import load_function
from transforms.core.block import Block, Origin, Split
from transforms.core.messages import Messages, sides_of, speaker_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table

RULES = """
import re
print("A file may print.")

def untag(source, target):
    return {"source": re.sub("<[^>]*>", "", source)}

def mark(target):
    return {"target": f"{target} ř"}

def no_question(source, target):
    print("So may a function.")
    assert "<" not in source and target.endswith(" ř")
    return "?" not in source
"""


def block_of(**sides):
    """Give rows that stand in a.txt from line 11 on."""
    count = len(next(iter(sides.values())))
    text = Table(
        {
            side: Ragged.of_text(rows) if isinstance(rows[0], str) else Messages.of(rows, speaker_of(side))
            for side, rows in sides.items()
        }
    )
    return Block(
        Split("train", count), 0, (Origin(0, {"text": "a.txt"}),), np.arange(count), np.arange(count) + 11, text
    )


def apply(flag, function, **sides):
    step = filtered if flag == "filter" else rewritten
    sides = sides or {"text": ["one", "two", "three"]}
    shown = [side for side in sides if side != "label"]
    return step(block_of(**sides), load_function(function, flag=flag), shown, corpus=None)


def test_a_rewrite_gives_the_dataset_of_files_that_were_rewritten_before(build, command, tmp_path):
    """Duplicates, the comparison with valid, the carving of test and the learned vocabulary all see the new text."""
    english, czech = lines_of(SAMPLE / "train.en")[:60], lines_of(SAMPLE / "train.cs")[:60]
    english += [english[0], "", "Who?", *english[1:4], "Why?"]
    czech += [czech[0], "Nic", "Kdo?", "Raz", "Dva", "Tři", "Proč?"]
    tagged = [f"<ß{n}>{line}" for n, line in enumerate(english)]
    marked = [f"{line} ř" for line in czech]
    (tmp_path / "rules.py").write_text(RULES)

    def flags(name, source, target):
        valid = [line.replace("<ß", "<other") for line in source[-4:]]
        sides = {"source": source[:-4], "target": target[:-4], "valid_source": valid, "valid_target": target[-4:]}
        files = [f"--{flag}={write_lines(tmp_path / name / flag, rows)}" for flag, rows in sides.items()]
        cleaning = ["--dedup=exact", "--decontaminate", "--test_fraction=0.2", "--tokenizer=char"]
        return [*files, *cleaning, f"--filter={tmp_path}/rules.py:no_question", "--json"]

    rewrites = [f"--rewrite={tmp_path}/rules.py:untag", f"--rewrite={tmp_path}/rules.py:mark"]
    built, expected = build(*flags("raw", tagged, czech), *rewrites), build(*flags("clean", english, marked))
    assert built.hashes() == expected.hashes() and built.reasons() == expected.reasons()
    assert tree_of(built.folder / "tokenizers") == tree_of(expected.folder / "tokenizers")
    assert {(61, "duplicate"), (62, "empty"), (63, "no_question")} <= set(built.reasons())
    assert "contaminated" in built.counts()["dropped"] and built.counts("valid")["examples"] == 4
    with pytest.raises(ValueError, match="built with --rewrite"):
        open_dataset(built.folder).encode(source=["<ß1>Who?"])
    planned = json.loads(command("plan", *flags("raw", tagged, czech), *rewrites).out)
    assert planned["dropped"]["no_question"] == 1 / 63


def test_a_changed_function_is_a_changed_dataset_and_a_manifest_imports_nothing(build, tmp_path):
    rules = write_lines(tmp_path / "rules.py", ["LAST = '7'", "def keep(source): return source[10] != LAST"])
    flags = [*numbered_corpus(tmp_path, 10), f"--filter={rules}:keep"]
    first = build(*flags)
    assert first.reasons() == [(8, "keep")] and str(rules) not in json.dumps(first.manifest)
    assert "Nothing to do" in build(*flags, output=first.folder).out
    more = [*numbered_corpus(tmp_path, 10, first=10, name="more"), "--append"]
    assert "--filter was ['keep@" in build(*more, output=first.folder, status=2).err
    assert build(*more, flags[-1], output=first.folder).counts()["dropped"] == {"keep": 2}

    config = f"--config={first.folder}/manifest.json"
    assert "Pass each function again" in build(config, status=2).err
    again = build(config, flags[-1])
    assert again.counts()["dropped"] == {"keep": 2} and "--filter was" not in again.err

    rules.write_text(rules.read_text().replace("7", "3"))
    assert "--filter was ['keep@" in build(*more, flags[-1], output=first.folder, status=2).err
    changed = build(config, flags[-1])
    assert "--filter was" in changed.err and changed.reasons() == [(4, "keep")] * 2


@thorough  # The examples also pass callables to `build`.
def test_build_takes_callables_and_raises_with_the_row_and_the_cause(tmp_path):
    rows = write_lines(tmp_path / "a.txt", ["one", "two", "three", "four"])
    keywords = {"task": "lm", "input": rows, "tokenizer": "byte", "no_serving_graph": True}
    filters = {"long": lambda text: len(text) < 5, "has_f": batched(lambda text: ["F" not in each for each in text])}
    beam_pipeline.build(**keywords, output=tmp_path / "a", filter=filters, rewrite=lambda text: {"text": text.upper()})
    assert Built(tmp_path / "a").reasons() == [(3, "long"), (4, "has_f")]

    def inverse(text):
        return 1 / (len(text) - 5) != 0

    with pytest.raises(InputError) as raised:
        beam_pipeline.build(**keywords, output=tmp_path / "b", filter=inverse)
    assert str(raised.value).startswith(f"The filter inverse failed on {rows}, line 3: ZeroDivisionError")
    assert f"(at test_builds.py, line {inverse.__code__.co_firstlineno + 1}, in inverse)" in str(raised.value)
    causes = [raised.value]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    assert isinstance(causes[-1], ZeroDivisionError) and not (tmp_path / "b").exists()


def test_batches_have_their_size_and_may_give_arrays():
    sizes = apply("rewrite", batched(size=2)(lambda text: {"text": [str(len(text))] * len(text)}))
    assert sizes.text["text"].strings() == ["2", "2", "1"]
    kept = apply("filter", batched(lambda text: np.array([len(each) for each in text]) > 3))
    assert kept.lines.tolist() == [13] and kept.rows_read == 3


def test_a_function_gets_the_sides_that_it_names():
    pairs = {"source": ["a", "b\0"], "target": ["c", "d"], "label": ["0", "1"]}
    swapped = apply("rewrite", lambda **row: {"target": "+".join(row) + row["source"]}, **pairs)
    assert swapped.text["target"].strings() == ["source+targeta", "source+targetb\0"]
    assert apply("filter", lambda target, least="d": target >= least, **pairs).lines.tolist() == [12]
    lone = apply("rewrite", lambda text: {"text": "x"} if text == "b" else {}, source=["a", "b"])
    assert lone.text["source"].strings() == ["a", "x"]


def test_a_conversation_is_seen_an_answer_at_a_time():
    def conversation(*texts):
        roles = ["system", "user", "assistant", "user", "assistant"][-len(texts) :]
        return sides_of([{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)])

    rows = [
        conversation("Be\nbrief", "a\nb", "c", "d", "e\nf"),
        conversation("g\nh", "i"),
        conversation("s", "t", "\n", "u", "v"),
    ]
    sides = dict(zip(("source", "target"), zip(*rows, strict=True), strict=True))
    joined = apply("rewrite", lambda **row: {side: text.replace("\n", "") for side, text in row.items()}, **sides)
    left = list(zip(joined.columns["source"].tolist(), joined.columns["target"].tolist(), strict=True))
    assert (
        left == [conversation("Be\nbrief", "ab", "c", "d", "ef"), conversation("gh", "i")]
        and joined.rejects[0].reason == "empty"
    )
    assert apply("filter", lambda source, target: (source, target) != ("a\nb", "c"), **sides).lines.tolist() == [12, 13]
    with pytest.raises(InputError, match="line 13"):
        apply("filter", lambda source: 1 // (source != "u"), **sides)


@pytest.mark.parametrize(
    ("flag", "function", "message"),
    [
        ("rewrite", lambda text: text, "returned 'one' for a.txt, line 11. Return a dict"),
        ("rewrite", lambda text: {} if text == "one" else None, "returned None for a.txt, line 12"),
        ("rewrite", lambda text: {"txet": text}, "the sides that it changes (text)"),
        ("rewrite", lambda text: {"text": text.encode()}, "returned b'one' for a.txt, line 11. The text must be"),
        ("rewrite", lambda text: {"text": "\ud800"}, "valid Unicode"),
        ("rewrite", batched(lambda text: {"text": "abc"}), "a value for each row"),
        ("filter", lambda text: 0.01, "returned 0.01 for a.txt, line 11. Return True"),
        ("filter", lambda text: [each == "o" for each in text], "needs @beam_pipeline.batched"),
        ("filter", lambda text: sys.exit(0), "failed on a.txt, line 11: SystemExit: 0"),
        ("filter", batched(lambda text: True), "a value for each row"),
        ("filter", batched(lambda text: np.ones(3) / 2), "returned 0.5"),
        ("filter", batched(lambda text: [True]), "1 values for the 3 rows from a.txt, line 11"),
        ("filter", batched(lambda text: [{"one": 1, "two": 1}[each] for each in text]), "a.txt, line 13: KeyError"),
        ("filter", batched(lambda text: [1 // (3 - len(text))]), "failed on the 3 rows from a.txt, line 11"),
    ],
)
def test_a_wrong_result_names_the_row(flag, function, message):
    with pytest.raises(InputError) as raised:
        apply(flag, function)
    assert str(raised.value).startswith(f"The {flag} lambda ") and message in str(raised.value)


def test_a_lost_connection_is_worth_a_retry():
    def ask(text):
        raise ConnectionResetError("the model's server\n\nis gone")

    with pytest.raises(RuntimeError) as raised:
        apply("filter", ask)
    reason = explained(raised.value)
    assert isinstance(reason, JobError) and "line 11: ConnectionResetError: the model's server is gone" in str(reason)


@pytest.mark.parametrize(
    ("code", "given", "message"),
    [
        ("", "rules.py", "is not WHERE:NAME"),
        ("", "absent.py:keep", "absent.py does not exist"),
        ("", "absent.module:keep", "there is no module absent.module"),
        ("def kep(source): ...", "rules.py:keep", "rules.py has no keep. It has kep"),
        ("keep = 3", "rules.py:keep", "not 3"),
        ("def keep(:", "rules.py:keep", "loading rules.py raised SyntaxError"),
        ("\nimport absent", "rules.py:keep", "No module named 'absent' (at rules.py, line 2"),
        ("class keep: ...", "rules.py:keep", "is a class"),
        ("async def keep(source): ...", "rules.py:keep", "is async"),
        ("def malformed(source): ...", "rules.py:malformed", "another name"),
        ("def keep(pair): ...", "rules.py:keep", "needs pair, but the rows have source and target"),
        ("def keep(text): ...", "rules.py:keep", "Name its parameters (source, target)"),
        ("def keep(source):\n import rules", "rules.py:keep", "Move the import to the top"),
        ("F = open(__file__, 'rb')\ndef keep(source): return F", "rules.py:keep", "@functools.cache"),
        ("B = bytes(9 << 20)\ndef keep(source): return B", "rules.py:keep", "uses 9 MiB of data"),
    ],
)
def test_a_function_that_cannot_work_is_refused_before_any_work(tmp_path, monkeypatch, code, given, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.py").write_text(code)
    with pytest.raises(InputError) as raised:
        settings_of({"source": "a", "target": "b", "filter": given})
    assert message in str(raised.value)


@thorough
def test_a_function_may_import_what_a_plain_command_hides_from_beam(tmp_path):
    rules = write_lines(
        tmp_path / "rules.py", ["import pandas, scipy", "def keep(source): return pandas.notna(source)"]
    )
    flags = [*numbered_corpus(tmp_path, 3), f"--filter={rules}:keep", f"--output={tmp_path}/out", "--no_serving_graph"]
    subprocess.run([sys.executable, "-m", "beam_pipeline.main", *flags], cwd=PROJECT, check=True)


@thorough
def test_what_native_code_prints_stays_out_of_the_json(tmp_path):
    lines = ["import os", "os.write(1, b'Loading')", "def keep(source): return os.system('echo Judging') == 0"]
    flags = [*numbered_corpus(tmp_path, 3), f"--filter={write_lines(tmp_path / 'rules.py', lines)}:keep"]
    command = [sys.executable, "-m", "beam_pipeline.main", "--json", "plan", *flags]
    ended = subprocess.run(command, cwd=PROJECT, check=True, capture_output=True, text=True)
    assert json.loads(ended.stdout)["status"] == "planned"
    assert "Loading" in ended.stderr and "Judging" in ended.stderr


def test_a_failure_quotes_the_row_of_a_collection(tmp_path):
    with pytest.raises(InputError, match=r"line \d \(text 'two'\): KeyError"), beam.Pipeline("FnApiRunner") as pipeline:
        keywords = {"task": "lm", "output_format": "text", "filter": lambda text: {"one": True}[text]}
        pipeline | beam.Create(["one", "two"]) | beam_pipeline.WriteDataset(tmp_path / "out", **keywords)


def test_the_size_of_a_batch_is_no_part_of_the_hash():
    def keep(text):
        return [True] * len(text)

    forms = [batched(keep, size=8), batched(keep, size=16), keep]
    small, large, unbatched = (load_function(form, flag="filter").digest for form in forms)
    assert small == large != unbatched


@pytest.mark.parametrize("flag, result", [("filter", "True"), ("rewrite", "{}"), ("score", "1.0")])
def test_a_function_can_import_what_a_plain_command_hides_from_beam(tmp_path, flag, result):
    rules = write_lines(tmp_path / "rules.py", ["def own(source):", "    import pandas", f"    return {result}"])
    flags = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs", "--output_format=text"]
    flags += [f"--{flag}={rules}:own", f"--output={tmp_path}/out"]
    ran = subprocess.run([sys.executable, "-m", "beam_pipeline.main", *flags], cwd=PROJECT, capture_output=True)
    assert ran.returncode == 0, ran.stderr
