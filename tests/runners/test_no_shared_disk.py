"""The manual's commands on a cluster whose machines have only S3 in common. RUNNERS names flink, spark or both."""

import os

import pytest

from tests.helpers import PROJECT, SAMPLE, Built, lacks, lines_of, numbered_corpus, thorough, tree_of, write_lines
from tests.runners import cluster as clusters

pytestmark = pytest.mark.xdist_group("runners")
OWN_RULES = """
import beam_pipeline, own_digits

def digits_only(target):
    return {"target": target[:11]}

@beam_pipeline.batched
def not_round(source):
    return [own_digits.number(text) % 10_000 > 0 for text in source]
"""


@pytest.fixture(scope="module", params=["flink", "spark"])
def cluster(request, tmp_path_factory):
    if request.param not in os.environ.get("RUNNERS", "").split(","):
        pytest.skip(f"slow: RUNNERS={request.param} runs it")
    if reason := clusters.obstacle(request.param):
        lacks(reason)
    with clusters.Cluster(request.param, tmp_path_factory.mktemp(request.param)) as started:
        yield started


def uploaded(cluster, folder):
    """Upload a numbered corpus, and return its URL and the flags that read it."""
    url = cluster.upload(folder, folder.name)
    return url, [
        f"--source={url}/train.en",
        f"--target={url}/train.cs",
        f"--vocab={url}/digits.txt",
        "--no_serving_graph",
    ]


@thorough
def test_wrong_input_found_on_a_worker_exits_2_with_its_message(cluster, tmp_path):
    numbered_corpus(tmp_path, 10)
    write_lines(tmp_path / "train.cs", ["x"] * 9)
    url, flags = uploaded(cluster, tmp_path)
    write_lines(cluster.machines.disk_of("launcher") / "no_retries/config.yaml", ["restart-strategy.type: none"])
    no_retries = ["--runner_option=flink_conf_dir=no_retries"] if cluster.runner == "flink" else []
    ended = cluster.run([*flags, f"--output={url}/remote", *no_retries])
    assert ended.returncode == 2, ended.stderr
    assert f"error: {url}/train.en has 10 lines but {url}/train.cs has 9." in ended.stderr
    assert "Traceback" not in ended.stderr and not cluster.download(f"{url}/remote", tmp_path / "remote").exists()


def test_a_killed_worker_and_failed_bundles_change_no_byte(cluster, tmp_path):
    numbered_corpus(tmp_path, 150_000)
    czech = lines_of(tmp_path / "train.cs")
    write_lines(tmp_path / "train.cs", ["" if number % 9973 == 0 else line for number, line in enumerate(czech)])
    for language in ("en", "cs"):
        write_lines(tmp_path / f"valid.{language}", lines_of(SAMPLE / f"valid.{language}"))
    url, flags = uploaded(cluster, tmp_path)
    flags += [f"--valid_source={url}/valid.en", f"--valid_target={url}/valid.cs", "--num_shards=11", "--pack"]

    # Only the launcher has these files, and `beam_pipeline`, which one of them imports.
    launcher = cluster.machines.disk_of("launcher")
    write_lines(launcher / "own_digits.py", ["def number(text): return int(text[:11].replace(' ', ''))"])
    (launcher / "own_rules.py").write_text(OWN_RULES)
    flags += ["--filter=own_rules.py:not_round", "--rewrite=own_rules.py:digits_only"]

    cluster.run_locally([*flags, f"--output={url}/local"], cwd=launcher)
    faults = ("spill", "write", "power")
    ended = cluster.run([*flags, f"--output={url}/remote"], fail_once=faults)
    assert ended.returncode == 0, ended.stderr
    assert {path.stem for path in cluster.markers("*.struck")} == set(faults)
    assert {path.parent.name for path in cluster.markers("*.started")} == set(cluster.workers)
    assert len(set(cluster.workers) - set(cluster.machines.processes)) == 1

    local, remote = (Built(cluster.download(f"{url}/{name}", tmp_path / name)) for name in ("local", "remote"))
    assert remote.hashes() == local.hashes() and len(remote.shards()) == 11
    assert tree_of(remote.folder) == tree_of(local.folder)
    assert remote.counts()["dropped"] == {"empty": 16, "not_round": 14}


@thorough
def test_write_dataset_gives_the_same_bytes_although_bundles_and_publishing_fail(cluster, tmp_path):
    pairs = list(zip(lines_of(SAMPLE / "train.en"), lines_of(SAMPLE / "train.cs"), strict=True))
    lines = [f"{en} {number % 50}\t{cs} {number % 50}" for number in range(60) for en, cs in pairs] + ["no tab"]
    write_lines(tmp_path / "pairs.tsv", lines)
    write_lines(tmp_path / "reversed.tsv", lines[::-1])
    url = cluster.upload(tmp_path, tmp_path.name)
    script = PROJECT / "examples/write_dataset.py"
    cluster.run_locally([f"{url}/reversed.tsv", tmp_path / "local"], cwd=tmp_path, script=script)
    faults = ("spill", "publish", "published")
    flags = [f"{url}/pairs.tsv", f"{url}/remote", f"--temp_location={url}/temp"]
    ended = cluster.run(flags, fail_once=faults, script=script)
    assert ended.returncode == 0, ended.stderr
    remote = cluster.download(f"{url}/remote", tmp_path / "remote")
    assert tree_of(remote) == tree_of(tmp_path / "local")
    assert Built(remote).counts()["dropped"] == {"duplicate": 3000, "malformed": 1}
    assert {path.stem for path in cluster.markers("*.struck")} == set(faults)
