"""Every task on real runners whose machines share a disk. RUNNERS names those to run: flink, spark or prism.

test_no_shared_disk.py has the faults, on S3.
"""

import os
import shutil

import pytest

from benchmarks.misalignment import plant
from tests.helpers import SAMPLE, Built, dataset_of, lacks, lines_of, numbered_corpus, thorough, tree_of, write_lines
from tests.interrupting import counted_work, killed_while_writing
from tests.runners import cluster as clusters
from tests.tasks import ALL_AT_ONCE, input_of
from tests.transforms.cleaning.test_alignment import made_up
from transforms.tasks.registry import TASKS

pytestmark = [pytest.mark.xdist_group("runners"), thorough]
DYING_LAUNCHER = """
import os
import shutil
from beam_pipeline import main
from beam_pipeline.job.run import BuildRun

BuildRun.finish = lambda *_: os._exit(9)
main.run_as_program()
"""


@pytest.fixture(scope="module", params=os.environ.get("RUNNERS", "").split(","))
def cluster(request, tmp_path_factory):
    if not request.param:
        pytest.skip("slow: RUNNERS=flink runs it")
    if reason := clusters.obstacle(request.param):
        lacks(reason)
    folder = tmp_path_factory.mktemp(request.param)
    with clusters.Cluster(request.param, folder, shared=tmp_path_factory.getbasetemp()) as started:
        yield started


@pytest.fixture
def assert_same_as_direct(cluster, build, tmp_path, monkeypatch):
    """Takes any flags. Paths in them may be relative to tmp_path, which the workers know nothing of."""
    monkeypatch.chdir(tmp_path)

    def check(*flags, fail_once=()):
        expected = build(*flags)
        ended = cluster.run([*flags, "--no_serving_graph", "--output=remote"], cwd=tmp_path, fail_once=fail_once)
        assert ended.returncode == 0, ended.stderr
        said = [line for line in ended.stderr.splitlines() if not line.startswith(("building: ", "learning: "))]
        assert said == [line for line in expected.err.splitlines() if not line.startswith(("building: ", "learning: "))]
        assert Built(tmp_path / "remote").hashes() == expected.hashes()
        assert tree_of(tmp_path / "remote") == tree_of(expected.folder)
        return expected

    return check


@pytest.mark.parametrize("task", TASKS)
def test_all_features_at_once(assert_same_as_direct, tmp_path, task):
    built = assert_same_as_direct(*input_of(task, tmp_path), *ALL_AT_ONCE[task])
    assert len(built.counts()["dropped"]) > 1 and built.counts("valid")["examples"]


def test_misaligned_pairs_and_the_best_target_by_a_functions_score(assert_same_as_direct, tmp_path):
    sources, targets = made_up(3000)
    write_lines(tmp_path / "en", [*sources, *sources[:300]])
    write_lines(tmp_path / "ru", [*plant(targets, 0.1)[0], *(f"{each}.." for each in targets[:300])])
    write_lines(tmp_path / "rules.py", ["def brief(target):", "    return -len(target)"])
    flags = ["--source=en", "--target=ru", "--vocab_size=400", "--drop_misaligned", "--score=rules.py:brief"]
    built = assert_same_as_direct(*flags, "--min_score=-70", "--dedup=source", "--valid_fraction=0.1")
    assert built.counts()["dropped"].keys() == {"misaligned", "low_score", "same_source"}


def test_pairs_for_pretraining_from_two_sections_of_cleaned_text(assert_same_as_direct, tmp_path):
    lines = lines_of(SAMPLE / "train.en") * 600
    write_lines(tmp_path / "text", ["" if n % 11 == 0 else "<p>" if n % 997 == 0 else x for n, x in enumerate(lines)])
    flags = ["--task=bert", "--pretraining", "--input=text", "--vocab_size=300", "--clean=all", "--num_shards=3"]
    assert assert_same_as_direct(*flags).counts()["dropped"].keys() == {"empty", "markup"}


@pytest.mark.parametrize("name", ["parquet", "array_record", "megatron", "text"])
def test_each_output_format_with_a_failure_while_it_is_written(cluster, assert_same_as_direct, name):
    flags = ["--task=lm", "--tokenizer=byte"] if name != "text" else [f"--target={SAMPLE}/train.cs"]
    flags += [f"--source={SAMPLE}/train.en", f"--output_format={name}", "--num_shards=3"]
    assert_same_as_direct(*flags, fail_once=() if cluster.runner == "prism" else ("write",))


def test_a_compaction_and_a_removal(cluster, build, command, tmp_path):
    flags = ["--append", "--dedup=exact", "--valid_fraction=0.2"]
    for night in range(3):
        built = build(
            *numbered_corpus(tmp_path, 200, first=150 * night, name=f"n{night}"), *flags, output=tmp_path / "a"
        )
    shutil.copytree(built.folder, tmp_path / "remote")
    for name, flag in (("compact", "--num_shards=3"), ("remove", "--file=n1.en")):
        command(name, built.folder, flag)
        ended = cluster.run([name, "remote", flag], cwd=tmp_path)
        assert ended.returncode == 0, ended.stderr
        assert dataset_of(tmp_path / "remote") == dataset_of(built.folder)


def test_the_cluster_resumes_a_run_of_the_local_runner(cluster, build, tmp_path):
    flags = [*input_of("translation", tmp_path), *ALL_AT_ONCE["translation"], "--num_shards=6"]
    expected, folder = build(*flags), tmp_path / "remote"
    command = [*flags, "--no_serving_graph", f"--output={folder}"]
    with killed_while_writing(after_shards=2):
        build(*flags, "--direct_num_workers=1", output=folder, status=1)
    ended = cluster.run(command, cwd=tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert all(f"Taking over {what}" in ended.stderr for what in ("the vocabulary", "the rows", "2 shards"))
    assert "tokenized again" not in ended.stderr and tree_of(folder) == tree_of(expected.folder)


def test_the_local_runner_resumes_a_run_of_the_cluster(cluster, build, tmp_path):
    """The launcher dies once the cluster's job has ended, and then a shard is lost."""
    flags = [*numbered_corpus(tmp_path, 200), "--num_shards=3"]
    expected, folder = build(*flags), tmp_path / "remote"
    command = [*flags, "--no_serving_graph", f"--output={folder}"]
    write_lines(tmp_path / "dying.py", [DYING_LAUNCHER])
    assert cluster.run(command, cwd=tmp_path, script=tmp_path / "dying.py").returncode == 9
    next(folder.glob(".work/*/*.receipt")).unlink()
    with counted_work() as work:
        build(*flags, output=folder)
    assert work == {"shards": 1} and tree_of(folder) == tree_of(expected.folder)
