"""A rerun takes over what an interrupted run had finished, and only if an unbroken run would give the same."""

import errno
import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from beam_pipeline.job import resuming
from beam_pipeline.publishing import commit
from tests.helpers import SAMPLE, SPECIALS, THOROUGH, lines_of, numbered_corpus, thorough, tree_of, write_lines
from tests.interrupting import counted_work, killed_at, killed_while_writing, signal_while_writing
from tests.tasks import ALL_AT_ONCE, input_of
from transforms.core.dataset_files import EXAMPLES_CHECKPOINT, FINGERPRINTS_CHECKPOINT, VOCABULARIES_CHECKPOINT
from transforms.shuffle import spill
from transforms.stages import tokenize, write
from transforms.writers import checkpoints
from transforms.writers.staging import RECEIPT

ONE_WORKER = "--direct_num_workers=1"
ROWS, SHARDS = 200, 4


def slow(*values):
    return pytest.param(*values, marks=thorough)


@pytest.fixture
def flags(tmp_path):
    """A build with a given vocabulary, and one row that is rejected."""
    flags = numbered_corpus(tmp_path, ROWS)
    write_lines(tmp_path / "train.cs", ["", *lines_of(tmp_path / "train.cs")[1:]])
    return [*flags, f"--num_shards={SHARDS}", ONE_WORKER]


@pytest.fixture
def learning(flags):
    return [*(flag for flag in flags if not flag.startswith("--vocab=")), "--tokenizer=wordpiece", "--vocab_size=30"]


@pytest.fixture
def interrupt(build, tmp_path):
    """Kill a build while it writes, and give its folder."""

    def run(*flags, after_shards=1):
        with killed_while_writing(after_shards=after_shards):
            return build(*flags, output=tmp_path / "killed", status=1).folder

    return run


@pytest.fixture
def rerun(build):
    """Finish a build, check that it is like an unbroken one, and give its messages and the work that it did."""

    def run(folder, *flags, expected=None):
        with counted_work() as work:
            resumed = build(*flags, "--json", output=folder)
        expected = expected or build(*flags, "--json")
        assert tree_of(folder) == tree_of(expected.folder) and not list(folder.glob(".[!r]*"))  # but .replaced
        assert json.loads(resumed.out)["warnings"] == json.loads(expected.out)["warnings"]
        return resumed.err, work

    return run


@thorough
def test_after_sigkill_and_then_sigterm_only_the_last_shard_is_left_to_write(rerun, learning, tmp_path):
    folder = tmp_path / "killed"
    flags = [*learning, f"--temp_location={tmp_path}/temp"]
    command = [*flags, "--no_serving_graph", f"--output={folder}"]
    assert "Taking over" not in signal_while_writing(command, signal.SIGKILL, after_shards=1)
    assert "Taking over 1 shards" in signal_while_writing(command, signal.SIGTERM, after_shards=2)
    said, work = rerun(folder, *flags)
    assert work == {"shards": 1} and not list((tmp_path / "temp").iterdir())
    assert all(f"Taking over {what}" in said for what in ("the vocabulary", "the rows", "3 shards"))


@pytest.mark.parametrize("task", [task if task == "translation" else slow(task) for task in ALL_AT_ONCE])
def test_with_all_features_a_run_that_was_killed_while_writing_reads_no_row_again(interrupt, rerun, tmp_path, task):
    flags = [*input_of(task, tmp_path), *ALL_AT_ONCE[task], "--num_shards=3", ONE_WORKER]
    _, work = rerun(interrupt(*flags), *flags)
    assert work == {"shards": 3}  # two of train, and that of valid


@pytest.mark.parametrize(
    "more",
    [
        slow(["--task=bert", "--pretraining", "--vocab_size=300"]),
        slow(["--task=lm", "--tokenizer=byte", "--concatenate", "--sequence_length=16", "--no_shuffle"]),
        slow(["--task=lm", "--tokenizer=byte", "--output_format=megatron"]),
        slow(["--task=lm", "--output_format=text", "--test_fraction=0.1", "--decontaminate_words=4"]),
        slow(["--task=lm", "--tokenizer=sentencepiece", "--vocab_size=200", "--output_format=parquet"]),
    ],
)
def test_other_records_and_formats_are_resumed(interrupt, rerun, tmp_path, more):
    text = write_lines(tmp_path / "a.txt", [x if n % 11 else "" for n, x in enumerate(lines_of(SAMPLE / "train.en"))])
    flags = [f"--input={text}", *more, "--num_shards=3", ONE_WORKER]
    assert rerun(interrupt(*flags), *flags)[1].keys() == {"shards"}


@thorough
def test_killed_while_tokenizing_it_keeps_the_labels_and_the_vocabulary(build, rerun, tmp_path):
    flags = [*input_of("bert", tmp_path), "--vocab_size=300"]
    with killed_at(tokenize, "tokenize"):
        folder = build(*flags, status=1).folder
    said, work = rerun(folder, *flags)
    assert work["passes"] == 1 and not work["learned"]
    assert "Taking over the labels" in said and "Taking over the vocabulary" in said and "the rows" not in said


def test_an_append_that_was_killed_while_publishing_writes_nothing_again(build, rerun, flags, tmp_path):
    flags += ["--dedup=exact", "--append"]
    folder = build(*flags).folder
    flags += numbered_corpus(tmp_path, 50, first=ROWS, name="night2")
    expected = build(*flags, "--json", output=shutil.copytree(folder, tmp_path / "unbroken"))
    with killed_at(commit, "_replace", after=1):
        build(*flags, output=folder, status=1)
    assert not rerun(folder, *flags, expected=expected)[1]


@thorough
def test_a_rerun_may_group_the_shards_otherwise_and_divide_a_group(interrupt, rerun, tmp_path, monkeypatch, shrink):
    shrink()
    flags = [*numbered_corpus(tmp_path, 9000), "--num_shards=9"]
    with monkeypatch.context() as patch:
        patch.setattr("beam_pipeline.running.runner.LOCAL_GROUPS", 1)
        folder = interrupt(*flags, ONE_WORKER, after_shards=3)  # This is within the second of four groups.
    assert rerun(folder, *flags, "--direct_num_workers=2")[1] == {"shards": 6}


def swap_rows_unseen(path):
    """Change the file's content, but neither its size nor its time."""
    before, lines = os.stat(path), lines_of(path)
    write_lines(path, [*lines[:-2], lines[-1], lines[-2]])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(path).st_size == before.st_size


def test_nothing_is_reused_for_other_content_of_the_same_size_and_time(interrupt, rerun, learning, tmp_path):
    folder = interrupt(*learning)
    swap_rows_unseen(tmp_path / "train.en")
    said, work = rerun(folder, *learning)
    assert work == {"passes": 2, "learned": 1, "rows": ROWS, "shards": SHARDS}
    assert "content has changed" in said and "Taking over" not in said


@thorough
def test_nothing_is_kept_of_a_file_that_changed_during_the_run_and_was_put_back(
    interrupt, rerun, flags, tmp_path, monkeypatch
):
    path, original = tmp_path / "train.en", tokenize.tokenize
    shutil.copy2(path, tmp_path / "saved")

    def touching(*arguments):
        os.utime(path, (1, 1))
        return original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(tokenize, "tokenize", touching)
        folder = interrupt(*flags)
    shutil.copy2(tmp_path / "saved", path)
    assert rerun(folder, *flags)[1] == {"passes": 1, "rows": ROWS, "shards": SHARDS}


@pytest.mark.parametrize("change", ["vocabulary", "function", *map(slow, ["setting", "version", "code", "library"])])
def test_nothing_is_reused_after_a_change_of(interrupt, rerun, flags, tmp_path, monkeypatch, change):
    rule = write_lines(tmp_path / "rule.py", ["def keep(source): return len(source) > 13"])
    flags += [f"--filter={rule}:keep"]
    folder = interrupt(*flags)
    if change == "vocabulary":
        write_lines(tmp_path / "digits.txt", [*SPECIALS, *"x9876543210"])
    elif change == "function":
        write_lines(rule, ["def keep(source): return len(source) >= 19"])
    elif change == "setting":
        flags += ["--seed=1"]
    else:
        name = {"version": "__version__", "code": "_code_hash", "library": "_library_versions"}[change]
        monkeypatch.setattr(resuming, name, "other" if change == "version" else lambda: "other")
    said, work = rerun(folder, *flags)
    assert work == {"passes": 1, "rows": ROWS, "shards": SHARDS} and "none of its work is reused" in said


def test_nothing_is_reused_for_an_append_to_another_dataset(build, interrupt, rerun, flags, tmp_path):
    """Both datasets have one run and the same settings, but only the second holds some of the new rows."""
    shared = [*flags[2:], "--dedup=exact", "--append"]
    folder = build(*numbered_corpus(tmp_path, 9, first=ROWS, name="one"), *shared, output=tmp_path / "killed").folder
    for side in ("en", "cs"):
        write_lines(tmp_path / f"two.{side}", lines_of(tmp_path / f"train.{side}")[:9][::-1])
    other = build(f"--source={tmp_path}/two.en", f"--target={tmp_path}/two.cs", *shared).folder
    interrupt(*flags, *shared)
    for path in set(folder.iterdir()) - {folder / ".work"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(other, folder, dirs_exist_ok=True)
    expected = build(*flags, *shared, "--json", output=other)
    assert rerun(folder, *flags, *shared, expected=expected)[1]["shards"] == SHARDS
    assert expected.counts()["dropped"]["duplicate"] == 8


@thorough
def test_a_copy_of_the_folder_takes_no_file_from_the_original(interrupt, rerun, flags, tmp_path):
    folder = interrupt(*flags)
    before = tree_of(folder)
    assert rerun(shutil.copytree(folder, tmp_path / "copy"), *flags)[1]["shards"] == SHARDS
    assert tree_of(folder) == before


def kept_files(folder):
    """One file of each kind that a killed run leaves."""
    (examples,) = folder.glob(f".work/*/{EXAMPLES_CHECKPOINT}")
    (receipt,) = examples.parent.glob(f"*{RECEIPT}")
    spilled = resuming.load_examples(str(examples))
    index = spilled.groups[-1].index
    return {
        "fingerprints": examples.with_name(FINGERPRINTS_CHECKPOINT),
        "vocabularies": examples.with_name(VOCABULARIES_CHECKPOINT),
        "examples": examples,
        "receipt": receipt,
        "shard": receipt.with_suffix(""),
        "rejects": Path(spilled.results["rejects"][0].staged),
        "index": Path(index),
        "spill": Path(spill.SpillRef.from_bytes(max(checkpoints.load(index, list[bytes]))).path),
    }


def flip_a_bit(path, chance):
    content = bytearray(path.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    path.write_bytes(content)


DAMAGES = [
    flip_a_bit,
    lambda path, chance: os.truncate(path, chance.randrange(path.stat().st_size)),
    lambda path, chance: path.unlink(),
]


@thorough
def test_no_damaged_file_is_reused(build, interrupt, rerun, learning, tmp_path):
    expected, folder, chance = build(*learning, "--json"), interrupt(*learning), random.Random(0)
    saved = shutil.copytree(folder, tmp_path / "saved")
    for kind, path in kept_files(folder).items():
        for damage in DAMAGES if THOROUGH else DAMAGES[:1]:
            shutil.rmtree(folder)
            shutil.copytree(saved, folder)
            damage(path, chance)
            _, work = rerun(folder, *learning, expected=expected)
            assert work["rows"] == ROWS, kind
            assert work["learned"] == (kind in ("fingerprints", "vocabularies")), kind


@thorough
def test_a_spill_that_lacks_the_rows_of_a_shard_does_not_replace_it(interrupt, rerun, flags):
    """The second run spills no rows for the shard that it takes over, and then that shard is lost."""
    folder = interrupt(*flags)
    shard = kept_files(folder)["shard"]
    shutil.rmtree(folder / ".work/spill")
    interrupt(*flags)
    shard.unlink()
    assert rerun(folder, *flags)[1] == {"passes": 1, "rows": ROWS, "shards": SHARDS - 1}


def test_a_groups_spill_goes_once_its_shard_is_finished(build, flags, tmp_path, monkeypatch):
    finish, left = write._OpenShard.finish, []

    def looking(shard):
        left.append(len(list(tmp_path.glob("out/.work/spill/*"))))
        return finish(shard)

    monkeypatch.setattr(write._OpenShard, "finish", looking)
    build(*flags, output=tmp_path / "out")
    assert [files - SHARDS for files in left] == [4, 3, 2, 1]  # Each group also has an index.


@pytest.mark.parametrize(("number", "keeps_rows"), [(errno.ENOSPC, False), slow(errno.EIO, True)])
def test_only_a_full_disk_gets_the_space_of_the_rows_back(build, rerun, learning, monkeypatch, number, keeps_rows):
    def failing(shard):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch:
        patch.setattr(write._OpenShard, "finish", failing)
        folder = build(*learning, status=1).folder
    assert (folder / ".work/spill").exists() == keeps_rows
    _, work = rerun(folder, *learning)
    assert not work["learned"] and work["rows"] == (0 if keeps_rows else ROWS)


def test_a_run_that_is_refused_keeps_nothing(build, interrupt, flags, tmp_path):
    flags += [f"--temp_location={tmp_path}/temp"]
    folder = interrupt(*flags)
    assert "fewer than --min_rows" in build(*flags, "--min_rows=1000", output=folder, status=2).err
    assert not tree_of(folder) and not tree_of(tmp_path / "temp")
