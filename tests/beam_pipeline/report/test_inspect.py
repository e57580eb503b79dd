import pytest

from tests.helpers import numbered_corpus, write_lines
from tests.tasks import ENGLISH, VOCABULARY, input_of


@pytest.fixture
def inspect(build, command, tmp_path):
    def run(sources, targets, flags, *options):
        sides = [f"--source={write_lines(tmp_path / 's', sources)}", f"--target={write_lines(tmp_path / 't', targets)}"]
        built = build(*sides, "--tokenizer=byte", "--no_shuffle", *flags)
        return command("inspect", built.folder, *options).out

    return run


def test_counts_and_the_examples_of_a_packed_record(inspect):
    shown = inspect(["ab", "", "c"], ["x", "y", "zz"], ["--pack"])
    assert "Dropped from train: 1 empty" in shown
    assert shown.endswith(
        "train, record 1: source 3, target 5 of 64 places filled\n"
        "  1  source  ab\n     target  x\n  2  source  c\n     target  zz\n  from  s:1 s:3\n"
    )


def test_token_by_token_from_any_record(inspect):
    assert inspect("abc", "xyz", [], "--tokens", "--first=2", "--records=1").endswith(
        "record 2: source 1, target 2 of 64 places filled\n"
        "  source  '<0x62>':101\n  target  '<pad>':0 '<0x79>':124 '</s>':1\n  from  s:2\n"
    )


def test_corpus_text_cannot_command_the_terminal(inspect):
    shown = inspect(["\x1b[2J\x9b\u202ea\rb"], ["x"], [])
    assert r"\x1b[2J\x9b\u202ea\rb" in shown and shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("task", "ending"),
    [("bert", "[END]\n  label_ids  0 (a)\n"), ("distill", "  embedding  0.0 1.0 2.0\n"), ("lm", ". [END]\n")],
)
def test_the_other_tasks(build, command, tmp_path, task, ending):
    built = build(*input_of(task, tmp_path), *VOCABULARY, "--no_shuffle")
    shown = command("inspect", built.folder, "--records=1").out
    assert (
        ENGLISH[0].lower()[:-1] in shown and shown.rpartition("  from  ")[0].endswith(ending) and shown.endswith(":1\n")
    )


def test_mistakes_are_named(build, command, tmp_path):
    built = build(*numbered_corpus(tmp_path, 5))
    assert "There is no dataset" in command("inspect", tmp_path, status=2).err
    assert "one of train" in command("inspect", built.folder, "--split=dev", status=2).err
    assert "has 5 records" in command("inspect", built.folder, "--first=6", status=2).err
    assert "Did you mean --tokens" in command("inspect", built.folder, "--token", status=2).err
    built.shards()[0].write_bytes(b"?" * 99)
    assert "part-00000.tfrecord is damaged" in command("inspect", built.folder, status=2).err
