"""The same bytes on real runners. They are slow, so RUNNERS names those to run: flink, spark or prism."""

import os

import pytest

from examples import write_dataset
from tests.helpers import PROJECT, SAMPLE, Built, lacks, lines_of, numbered_corpus, thorough, tree_of, write_lines
from tests.runners import cluster as clusters
from tests.tasks import ALL_AT_ONCE, input_of
from transforms.tasks.registry import TASKS

pytestmark = pytest.mark.xdist_group("runners")
OWN_RULES = """
import beam_pipeline, own_digits

def digits_only(target):
    return {"target": target[:11]}

@beam_pipeline.batched
def not_round(source):
    return [own_digits.number(text) % 10_000 > 0 for text in source]
"""


@pytest.fixture(scope="module", params=os.environ.get("RUNNERS", "").split(","))
def cluster(request, tmp_path_factory):
    if not request.param:
        pytest.skip("slow: RUNNERS=flink runs it")
    if reason := clusters.obstacle(request.param):
        lacks(reason)
    return clusters.Cluster(request.param, tmp_path_factory.mktemp(request.param))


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


def test_bundles_that_fail_halfway_leave_no_duplicate_gap_or_wrong_count(cluster, assert_same_as_direct, tmp_path):
    numbered_corpus(tmp_path, 150_000)
    write_lines(
        tmp_path / "train.cs", ["" if n % 9973 == 0 else line for n, line in enumerate(lines_of(tmp_path / "train.cs"))]
    )
    faults = () if cluster.runner == "prism" else ("spill", "write")  # Prism does not retry
    flags = ["--source=train.en", "--target=train.cs", "--vocab=digits.txt", "--num_shards=7", "--pack"]
    # The workers' import path has neither these files nor `beam_pipeline`, which the first one imports.
    write_lines(tmp_path / "own_digits.py", ["def number(text): return int(text[:11].replace(' ', ''))"])
    (tmp_path / "own_rules.py").write_text(OWN_RULES)
    flags += ["--filter=own_rules.py:not_round", "--rewrite=own_rules.py:digits_only"]
    built = assert_same_as_direct(
        *flags, f"--valid_source={SAMPLE}/valid.en", f"--valid_target={SAMPLE}/valid.cs", fail_once=faults
    )
    assert built.counts()["dropped"] == {"empty": 16, "not_round": 14}
    assert {path.stem for path in cluster.workers.glob("*.struck")} == set(faults)
    assert list(cluster.workers.glob("*.started"))


@thorough
@pytest.mark.parametrize("task", TASKS)
def test_all_features_at_once(assert_same_as_direct, tmp_path, task):
    built = assert_same_as_direct(*input_of(task, tmp_path), *ALL_AT_ONCE[task])
    assert len(built.counts()["dropped"]) > 1 and built.counts("valid")["examples"]


@thorough
@pytest.mark.parametrize("name", ["parquet", "array_record", "megatron", "text"])
def test_each_output_format_with_a_failure_while_it_is_written(cluster, assert_same_as_direct, name):
    flags = ["--task=lm", "--tokenizer=byte"] if name != "text" else [f"--target={SAMPLE}/train.cs"]
    flags += [f"--source={SAMPLE}/train.en", f"--output_format={name}", "--num_shards=3"]
    (cluster.workers / "write.struck").unlink(missing_ok=True)
    assert_same_as_direct(*flags, fail_once=() if cluster.runner == "prism" else ("write",))


@thorough
def test_pairs_for_pretraining_from_two_sections_of_cleaned_text(assert_same_as_direct, tmp_path):
    lines = lines_of(SAMPLE / "train.en") * 600
    write_lines(tmp_path / "text", ["" if n % 11 == 0 else "<p>" if n % 997 == 0 else x for n, x in enumerate(lines)])
    flags = ["--task=bert", "--pretraining", "--input=text", "--vocab_size=300", "--clean=all", "--num_shards=3"]
    assert assert_same_as_direct(*flags).counts()["dropped"].keys() == {"empty", "markup"}


def test_wrong_input_found_on_a_worker_exits_2_with_its_message(cluster, tmp_path):
    flags = numbered_corpus(tmp_path, 10)
    write_lines(tmp_path / "train.cs", ["x"] * 9)
    ended = cluster.run([*flags, "--no_serving_graph", "--output=remote"], cwd=tmp_path)
    assert ended.returncode == 2, ended.stderr
    assert f"error: {tmp_path}/train.en has 10 lines but {tmp_path}/train.cs has 9." in ended.stderr
    assert "Traceback" not in ended.stderr and not (tmp_path / "remote").exists()


@thorough
def test_write_dataset_gives_the_same_bytes_although_bundles_and_publishing_fail(cluster, tmp_path):
    """It has a cluster of its own, whose workers start without the wheel of an earlier job."""
    own_cluster = clusters.Cluster(cluster.runner, tmp_path)
    pairs = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))
    lines = [f"{en} {number % 50}\t{cs}" for number in range(60) for en, cs in pairs] + ["no tab"]
    write_dataset.main([str(write_lines(tmp_path / "reversed.tsv", lines[::-1])), str(tmp_path / "local")])
    faults = () if cluster.runner == "prism" else ("spill", "publish", "published")
    flags = [write_lines(tmp_path / "pairs.tsv", lines), "remote"]
    ended = own_cluster.run(flags, cwd=tmp_path, fail_once=faults, script=PROJECT / "examples/write_dataset.py")
    assert ended.returncode == 0, ended.stderr
    assert tree_of(tmp_path / "remote") == tree_of(tmp_path / "local")
    assert Built(tmp_path / "remote").counts()["dropped"] == {"duplicate": 3000, "malformed": 1}
    assert {path.stem for path in own_cluster.workers.glob("*.struck")} == set(faults)
