import os
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from examples import own_pipeline, own_rules, write_dataset
from tests.helpers import PROJECT, SAMPLE, Built, lines_of, write_lines


def losses(printed):
    return list(map(float, re.findall(r"train loss ([\d.]+)", printed)))


def test_the_character_model_learns(torch, build):
    """In a process of its own: PyTorch's compiler aborts one that has loaded TensorFlow."""
    built = build("--task=lm", f"--input={SAMPLE}/train.en")
    command = [sys.executable, "-m", "examples.character_model", built.folder, "The ", "--epochs=4", "--width=64"]
    printed = subprocess.check_output(command, cwd=PROJECT, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert losses(printed)[-1] < 0.8 * losses(printed)[0] and printed.splitlines()[-1].startswith("The ")


def test_the_crawl_loses_a_row_to_each_rule(build, monkeypatch):
    monkeypatch.chdir(PROJECT)
    assert dict(build("--config=examples/crawl.yaml").reasons()) == {
        3: "markup",
        5: "mojibake",
        6: "url",
        7: "numbers",
        9: "repeats",
        10: "long_word",
        11: "no_letters",
        12: "low_score",
        14: "untranslated",
        15: "wrong_language",
        16: "duplicate",
    }


def test_the_text_for_marian_has_the_samples_pairs_line_by_line(build, monkeypatch):
    monkeypatch.chdir(PROJECT)
    built = build("--config=examples/text_for_marian.yaml")
    pairs = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))
    dropped = {reject["line"] for reject in built.rejects()}
    expected = [(f">>ces<< {en}", cs) for line, (en, cs) in enumerate(pairs, 1) if line not in dropped]
    written = []
    for split in ("train", "valid"):
        sides = [lines_of(built.folder / split / f"part-00000.{side}") for side in ("source", "target")]
        written += zip(*sides, strict=True)
    assert sorted(written) == sorted(expected) and len(written) > 0.9 * len(pairs)
    assert not (built.folder / "tokenizers").exists()


def test_the_own_pipeline_lists_what_its_stage_drops(tmp_path, monkeypatch, caplog):
    for language in ("en", "cs"):
        (tmp_path / f"vocab.{language}").symlink_to(SAMPLE / f"vocab.{language}")
    write_lines(tmp_path / "train.en", ["Who?", "Why?", "Yes."])
    write_lines(tmp_path / "train.cs", ["Kdo?", "Proto.", "Ano."])
    monkeypatch.setattr(own_pipeline, "SAMPLE", tmp_path)
    own_pipeline.main([str(tmp_path / "out")])
    assert "type hint will be ignored" not in caplog.text
    (reject,) = lines_of(next(tmp_path.glob("out/rejects/*")))
    assert '"line": 2, "reason": "lone_question"' in reject and (tmp_path / "out/train/part-00000.tfrecord").exists()


def test_the_own_rules_rewrite_and_drop(tmp_path):
    source = write_lines(tmp_path / "s", ["“Yes”, he said.", "Why not?", "No."])
    target = write_lines(tmp_path / "t", ["„Ano“, řekl.", "Proto ne.", "Ne, a to ani kdyby hory padaly."])
    data = own_rules.main(tmp_path / "out", source, target).dataset
    assert Built(tmp_path / "out").reasons() == [(2, "same_mood"), (3, "likely_length")]
    assert data.decode(next(data.numpy("train", 9))[1]) == ['"Ano", řekl.']


def test_the_tasks_of_the_airflow_dag(tmp_path, monkeypatch):
    """Airflow is too heavy for CI, so its decorators and exceptions are stand-ins here."""
    fail, skip = type("Fail", (Exception,), {}), type("Skip", (Exception,), {})
    sdk = SimpleNamespace(task=lambda task=None, **_: task or (lambda task: task), dag=lambda **_: lambda dag: dict)
    exceptions = SimpleNamespace(AirflowFailException=fail, AirflowSkipException=skip)
    for name, module in [("airflow", sdk), ("airflow.sdk", sdk), ("airflow.sdk.exceptions", exceptions)]:
        monkeypatch.setitem(sys.modules, name, module)
    tasks = SimpleNamespace(**runpy.run_path(str(PROJECT / "examples/airflow_dag.py")))
    params = {"raw": tmp_path, "output": str(tmp_path / "out")}
    for language in ("en", "cs"):
        write_lines(tmp_path / f"a.{language}", [*lines_of(SAMPLE / f"valid.{language}"), "Lorem ipsum"])
    built = tasks.build(params)
    assert built["added"]["train"]["dropped"] == {"no_placeholder": 1} and tasks.verify(built)["status"] == "whole"
    with pytest.raises(skip):
        tasks.verify(tasks.build(params))
    write_lines(tmp_path / "b.en", ["Its target has not arrived."])
    with pytest.raises(beam_pipeline.JobError):  # Airflow tries again.
        tasks.build(params)
    for path in tmp_path.glob("[ab].*"):
        os.utime(path, (0, 0))
    with pytest.raises(fail):
        tasks.build(params)


def test_write_dataset_makes_a_dataset_of_the_edited_lines(tmp_path, capsys):
    english, czech = (lines_of(SAMPLE / f"train.{language}")[:40] for language in ("en", "cs"))
    lines = [*map("\t".join, zip(english, czech, strict=True)), "Tom &amp; Jerry\tTom a Jerry", "no tab"]
    write_dataset.main([str(write_lines(tmp_path / "pairs.tsv", lines)), str(tmp_path / "out")])
    assert "1 malformed" in capsys.readouterr().out
    data = open_dataset(tmp_path / "out")
    assert "&" in data.vocabulary("source") and "amp" not in data.vocabulary("source")
    assert sum(split["examples"] for split in data.manifest["splits"].values()) == 41
