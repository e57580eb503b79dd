"""What a build costs on the test cluster, beside the local runner: `python -m tests.runners.cost RUNNER WORK`.

WORK is where the benchmark keeps its corpora. All machines share this one's cores, so the table shows overhead alone.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks import corpora
from tests.helpers import tree_of
from tests.runners.cluster import Cluster

PARTS = ("the workers' Python", "the workers' Java", "the master", "the store")


def cpu_seconds(cluster):
    used = Counter()
    for name in cluster.workers:
        seconds = cluster.machines.cpu_seconds(name)
        used.update({PARTS[0]: seconds["other"], PARTS[1]: seconds["java"]})
    for part, name in zip(PARTS[2:], ("master", "store"), strict=True):
        used[part] = sum(cluster.machines.cpu_seconds(name).values())
    times = psutil.cpu_times()
    used["all"] = times.user + times.system
    return used


def print_cost(cluster, name, run):
    before, started = cpu_seconds(cluster), time.monotonic()
    ended = run()
    assert ended.returncode == 0, ended.stderr
    wall, used = time.monotonic() - started, cpu_seconds(cluster) - before
    rest = used["all"] - sum(used[part] for part in PARTS)
    cells = [wall, used["all"], *(used[part] for part in PARTS), rest]
    print(f"| {name} | " + " | ".join(f"{cell:.0f}" for cell in cells) + " |", flush=True)


def uploaded(cluster, work, pairs, scratch):
    folder = shutil.copytree(corpora.plain(work, pairs), scratch / f"pairs-{pairs}")
    for path in corpora.VOCABULARIES:
        shutil.copy(path, folder)
    url = cluster.upload(folder, folder.name)
    sides = [f"--source={url}/train.en", f"--target={url}/train.cs"]
    vocabularies = [f"--source_vocab={url}/en.txt", f"--target_vocab={url}/cs.txt"]
    return url, [*sides, *vocabularies, "--lowercase", "--no_serving_graph"]


def main(runner, work):
    with tempfile.TemporaryDirectory() as name, Cluster(runner, Path(name)) as cluster:
        scratch = Path(name)
        (tiny, tiny_flags), (url, flags) = (uploaded(cluster, work, n, scratch) for n in (1000, 1_000_000))
        print(f"{os.cpu_count()} cores\n\n| run | wall s | CPU s | {' | '.join(PARTS)} | the launcher and all else |")
        print_cost(cluster, "1,000 pairs, first job", lambda: cluster.run([*tiny_flags, f"--output={tiny}/out"]))
        print_cost(cluster, "a million pairs", lambda: cluster.run([*flags, f"--output={url}/remote"]))
        local = [*flags, f"--output={url}/local"]
        print_cost(cluster, "a million pairs, DirectRunner", lambda: cluster.run_locally(local, cwd=scratch))
        trees = [tree_of(cluster.download(f"{url}/{each}", scratch / each)) for each in ("remote", "local")]
        assert trees[0] == trees[1] != {}


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
