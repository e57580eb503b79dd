"""`build`, `plan` and `verify` as functions, and `--json`, which prints their results."""

import json
import logging
import os
import pickle
import subprocess
import sys

import pytest
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions

import beam_pipeline
from beam_pipeline.publishing.lock import locked
from beam_pipeline.running.options import options_from_python
from beam_pipeline.running.runner import Runner
from tests.helpers import PROJECT, numbered_corpus, row_numbers, thorough, tree_of
from transforms.stages import tokenize


def flags_of(keywords):
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in keywords.items()]


def test_build_gives_the_commands_files_and_object_and_only_logs(corpus, command, capsys, caplog, tmp_path):
    keywords = corpus(overlap=3) | {"no_shuffle": True, "append": True}
    with caplog.at_level(logging.INFO, "beam_pipeline"):
        result = beam_pipeline.build(**keywords)
    assert tuple(capsys.readouterr()) == ("", "")
    (warning,) = result.warnings
    assert warning.startswith("Dropped 3 rows") and ("beam_pipeline", logging.WARNING, warning) in caplog.record_tuples
    assert (result.status, result.added["train"].examples) == ("built", 17)
    assert result.manifest == json.loads((keywords["output"] / "manifest.json").read_text())
    assert row_numbers(next(result.dataset.numpy("valid", 9))[0]["encoder_inputs"]) == [0, 1, 2]

    printed = json.loads(command(*flags_of(keywords | {"output": tmp_path / "other"}), "--json").out)
    assert tree_of(tmp_path / "other") == tree_of(keywords["output"])
    assert printed | {"seconds": 0, "output": ""} == result.as_dict() | {"seconds": 0, "output": ""}
    assert pickle.loads(pickle.dumps(result)).as_dict() == result.as_dict()

    assert beam_pipeline.build(**keywords, verbose=True).status == "up_to_date"
    assert "Nothing to do" in capsys.readouterr().out
    numbered_corpus(tmp_path, 2, first=50, name="more")
    more = beam_pipeline.build(**keywords | {"source": tmp_path / "more.en", "target": tmp_path / "more.cs"})
    assert (more.status, more.added["train"].examples, more.splits["train"].examples) == ("appended", 2, 19)


def test_plan_and_verify(corpus, command):
    keywords = corpus() | {"sequence_length": 4, "overlong": "truncate"}
    planned = beam_pipeline.plan(**keywords)
    assert planned.rows == {"train": 20} and "Cutting" in planned.warnings[0] and not keywords["output"].exists()
    assert json.loads(command("plan", *flags_of(keywords), "--json").out) == planned.as_dict()

    with pytest.raises(beam_pipeline.InputError, match="There is no dataset"):
        beam_pipeline.verify(keywords["output"])
    beam_pipeline.build(**keywords)
    verified = beam_pipeline.verify(keywords["output"])
    assert verified.records == {"train": 20}
    assert json.loads(command("verify", keywords["output"], "--json").out) == verified.as_dict()
    (keywords["output"] / "stray").touch()
    with pytest.raises(beam_pipeline.DamagedDatasetError) as raised:
        beam_pipeline.verify(keywords["output"])
    assert pickle.loads(pickle.dumps(raised.value)).problems == ["stray is stray: the manifest does not name it."]


def test_each_exit_status_is_an_error_and_a_json_object(corpus, command, monkeypatch):
    def check(keywords, kind, status):
        with pytest.raises(kind) as raised:
            beam_pipeline.build(**keywords)
        printed = json.loads(command(*flags_of(keywords), "--json", status=status).out)
        assert (printed["status"], printed["exit_status"]) == ("failed", status)
        assert printed["error"][:30] == str(raised.value)[:30]
        return raised.value, printed

    def fail(*_):
        raise ConnectionResetError("reset")

    keywords = corpus(overlap=2)
    _, printed = check(keywords | {"min_rows": 21}, beam_pipeline.InputError, 2)
    assert "--min_rows=21" in printed["error"] and printed["warnings"][0].startswith("Dropped 2 rows")
    with locked(str(keywords["output"])):
        check(keywords, beam_pipeline.BusyError, 3)
    monkeypatch.setattr(tokenize, "tokenize", fail)
    error, _ = check(keywords, beam_pipeline.JobError, 1)
    assert "may help" in error.advice and isinstance(error.__cause__, ConnectionResetError)


def test_json_covers_wrong_flags_a_config_and_an_interruption(command, tmp_path, monkeypatch):
    assert "--lowercase" in json.loads(command("--lower", "--json", status=2).out)["error"]
    assert "invalid choice" in json.loads(command("plan", "--task=x", "--json", status=2).out)["error"]
    (tmp_path / "c.yaml").write_text("json: true\n")
    assert "no input" in json.loads(command(f"--config={tmp_path}/c.yaml", status=2).out)["error"]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("beam_pipeline.job.build.build", interrupt)
    assert json.loads(command("--json", status=1).out)["error"].startswith("Stopped.")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lowercas": True}, "no keyword 'lowercas'. Did you mean lowercase?"),
        ({"direct_num_worker": 1}, "Did you mean direct_num_workers?"),
        ({"direct_num_workers": "many"}, "invalid int value"),
        ({"options": ["--runer=x"]}, "Did you mean --runner?"),
        ({"options": "--runner=x"}, "options: give PipelineOptions"),
        ({"runner": "SteamRunner"}, "--runner"),
        ({"source": None, "target": None}, "There is no input for train"),
        ({"source": [], "target": []}, "There is no input for train"),
    ],
)
def test_a_wrong_call_is_refused(corpus, keywords, message):
    with pytest.raises(beam_pipeline.InputError) as raised:
        beam_pipeline.build(**corpus() | keywords)
    assert message in str(raised.value)


def test_beams_options_in_every_form(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["program", "--job_name=typed"])
    for given, job_name in [(None, None), (PipelineOptions(), "typed")]:
        assert options_from_python(given, {}, runner_options=()).get_all_options()["job_name"] == job_name
    own = PipelineOptions([], runner="DirectRunner", direct_num_workers=1)
    for given, keywords in [(own, {}), (["--direct-num-workers=1"], {}), ({"direct_num_workers": 1}, {})]:
        runner = Runner(options_from_python(given, keywords, runner_options=()))
        assert runner.options.view_as(DirectOptions).direct_num_workers == 1
    merged = options_from_python(own, {"direct_num_workers": 5, "use_public_ips": False}, runner_options=())
    assert (
        merged.get_all_options(drop_default=True).items() >= {"direct_num_workers": 5, "use_public_ips": False}.items()
    )
    assert own.view_as(StandardOptions).runner == "DirectRunner"


@thorough
def test_a_type_checker_knows_the_keywords_and_the_results(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import pathlib, beam_pipeline\n"
        "beam_pipeline.build(source=[pathlib.Path('a')], pack=True, runner='x', filter=lambda **row: True).dataset\n"
        "beam_pipeline.build(sequence_length='64')\n"
        "beam_pipeline.plan(dedup='exactly')\n"
        "beam_pipeline.build(lowercas=True)\n"
        "beam_pipeline.build().warnings + 1\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "user.py"]
    printed = subprocess.run(mypy, cwd=PROJECT, env=os.environ, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in printed.splitlines() if ": error:" in line] == ["3", "4", "5", "6"], printed


def test_a_value_of_the_wrong_type_is_an_input_error_with_the_way_out():
    with pytest.raises(beam_pipeline.InputError, match="path of a dataset's folder, not None"):
        beam_pipeline.verify(None)
    with pytest.raises(beam_pipeline.InputError, match="give one of none, exact, near, source, not True"):
        beam_pipeline.plan(dedup=True)
    with pytest.raises(beam_pipeline.InputError, match="The path for --source is empty"):
        beam_pipeline.plan(source="", target="")
