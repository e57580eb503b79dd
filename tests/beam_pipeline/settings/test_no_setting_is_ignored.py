"""With any task, a flag changes the dataset or is refused by name."""

import io
import json
import re
from contextlib import redirect_stderr

import numpy as np
import pytest

from beam_pipeline.main import main
from beam_pipeline.settings.build import build_flags
from tests.helpers import PROJECT, SAMPLE, lines_of, tree_of, write_lines
from tests.tasks import PAIRS
from transforms.tasks.registry import TASKS

MODEL = PROJECT / "tests/released/model"
FUNCTIONS = """
def shout(source):
    return {"source": source.upper()}

def shout_text(text):
    return {"text": text.upper()}

def size(source):
    return len(source)

def size_of_text(text):
    return len(text)

def is_short(source):
    return len(source) < 60

def is_short_text(text):
    return len(text) < 60
"""
# Each flag has a value, and then the flags without which it has nothing to act on. "{}" is the folder of the input.
CASES = {
    **{f"{side}_field": ["other"] for side in ("source", "target", "text")},
    **{f"{side}_template": [f"Say {{{side}}}"] for side in ("source", "target", "text")},
    **{f"{role}_token": ["[UNK]"] for role in ("pad", "start", "end")},
    **{f"{side}_tag": ["<s>"] for side in ("source", "target")},
    **{f"{side}_language": ["en"] for side in ("source", "target")},
    **{f"{side}_vocab": [MODEL] for side in ("source", "target")},
    **{f"{split}_fraction": [0.2] for split in ("valid", "test")},
    **{
        f"{split}{kind}": ["{}/lines.txt"]
        for split in ("", "valid_", "test_")
        for kind in ("source", "target", "label_file")
    },
    **{f"{split}input": ["{}/more.jsonl"] for split in ("", "valid_", "test_")},
    **{f"{split}embeddings": ["{}/more-vectors.jsonl"] for split in ("", "valid_", "test_")},
    "label_field": ["other_label"],
    "score_field": ["score", "--min_score=0.5"],
    "score": ["{}/functions.py:size", "--min_score=45"],
    "repair": [True],
    "benchmark": ["{}/benchmark.txt"],
    "drop_misaligned": [True],
    "false_drop_rate": [0.1],
    "min_score": [0.5],
    "format": ["text"],
    "header": ["yes"],
    "encoding": ["latin-1"],
    "drop_markup_lines": [True],
    "corpus": ["news"],
    "temperature": [2],
    "token_budget": [500],
    "mix_on_read": [True],
    "vocab": [MODEL],
    "tokenizer": ["alnum"],
    "vocab_size": [30, "--tokenizer=alnum"],
    "shared_vocab": [True, "--tokenizer=alnum"],
    "vocab_temperature": [2],
    "byte_fallback": [True, "--tokenizer=sentencepiece", "--vocab_size=400"],
    "spare_tags": [2],
    "lowercase": [True],
    "match_special_tokens": [True],
    "rewrite": ["{}/functions.py:shout"],
    "filter": ["{}/functions.py:is_short"],
    "normalize": ["nfkc"],
    "fold_spaces": [True],
    "dedup": ["exact"],
    "decontaminate": [True, "--test_input={}/more.jsonl"],
    "decontaminate_words": [4, "--test_input={}/more.jsonl"],
    "clean": ["markup"],
    "min_length": [9],
    "max_length": [14],
    "max_length_ratio": [2],
    "length_unit": ["word"],
    "drop_untranslated": [True],
    "max_unknown_share": [0.9, f"--vocab={SAMPLE}/vocab.en"],
    "sequence_length": [200],
    "overlong": ["drop"],
    "pack": [True],
    "layout": ["seqio"],
    "row_ids": [True],
    "no_shuffle": [True],
    "seed": [1],
    "num_shards": [2],
    "end_source": [True],
    "label_names": ["b,a"],
    "pretraining": [True],
    "no_next_sentence": [True],
    "concatenate": [True],
    "chat_template": ["{}/other.jinja"],
    "chat_turns": ["last"],
    "chat_date": ["2020-02-02"],
    "chat_option": ["mood=calm"],
    "output_format": ["parquet"],
    "compression": ["gzip"],
    "max_unreadable": [0, "--input={}/broken.jsonl"],
    "max_dropped": [0],
    "max_unknown_rate": [0, f"--vocab={SAMPLE}/vocab.en"],
    "min_rows": [999],
}
OF_A_TASK = {
    **{(task, "overlong"): ["truncate"] for task in ("translation", "distill", "chat")},
    **{(task, "rewrite"): ["{}/functions.py:shout_text"] for task in ("lm", "distill")},
    **{(task, "score"): ["{}/functions.py:size_of_text", "--min_score=45"] for task in ("lm", "distill")},
    **{(task, "filter"): ["{}/functions.py:is_short_text"] for task in ("lm", "distill")},
    **{
        ("bert", f"{split}_source"): ["{}/lines.txt", f"--{split}_target={{}}/lines.txt"] for split in ("valid", "test")
    },
    ("distill", "max_unreadable"): [0, "--embeddings={}/broken-vectors.jsonl"],
    ("distill", "format"): ["text", "--overlong=truncate"],
    ("chat", "chat_turns"): ["last", "--input={}/dialogs.jsonl"],
    **{(task, "min_length"): [40] for task in ("chat", "preference")},
    **{(task, "max_length"): [90] for task in ("chat", "preference")},
    **{(task, "max_unknown_share"): [0.3, f"--vocab={SAMPLE}/vocab.en"] for task in ("chat", "preference")},
    ("preference", "overlong"): ["drop"],
    ("preference", "target_field"): ["text"],
    ("distill", "input"): ["{}/more.jsonl", "--embeddings={}/vectors-of-more.jsonl", "--max_unreadable=1"],
}
# These ask for what the task does anyway.
ALREADY_SO = {
    ("lm", "decontaminate"),
    *((task, "shared_vocab") for task in ("bert", "distill", "lm", "chat", "preference")),
}
ALREADY_SO |= {("preference", "overlong")}
# These say how a run goes, and not what its records are. Each has tests of its own.
OF_THE_RUN = {"task", "output", "overwrite", "no_serving_graph", "append", "min_age", "skip_bad_files", "keep_replaced"}
OF_THE_RUN |= {"allow", "config", "json", "runner_option", "verbose"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")

    def table(name, pairs, first=0):
        rows = [
            {"id": n, "source": en, "target": cs, "text": en, "other": cs[::-1], "label": "ab"[n % 2], "score": n % 2}
            | {"other_label": "xyz"[n % 3]}
            for n, (en, cs) in enumerate(pairs, first)
        ]
        write_lines(folder / name, (json.dumps(row, ensure_ascii=False) for row in rows))
        pairs = ({"question": row["source"], "chosen": row["target"], "rejected": row["other"]} | row for row in rows)
        write_lines(folder / f"pairs-{name}", (json.dumps(row, ensure_ascii=False) for row in pairs))

    turns = [{"role": role, "content": "Yes."} for role in ("user", "assistant") * 2]
    write_lines(folder / "dialogs.jsonl", [json.dumps({"messages": turns})])
    odd = [("<title>a</title>", "titul"), ("a [END] [SEP] </s> <eos> &amp; b", "c d"), ("Yes.", "Ano.")]
    table("rows.jsonl", [*PAIRS[:30], *PAIRS[120:], *odd])
    table("more.jsonl", [("Yes.", "Jo."), *PAIRS[40:45]], first=100)
    table("broken.jsonl", PAIRS[:100], first=200)
    for name in ("broken.jsonl", "pairs-broken.jsonl"):
        write_lines(folder / name, [*lines_of(folder / name), *["{"] * 10])
    write_lines(folder / "lines.txt", [pair[0] for pair in PAIRS[50:60]])
    write_lines(folder / "benchmark.txt", [pair[0] for pair in PAIRS[:5]])
    vectors = np.random.default_rng(0).random((50, 2)).tolist()
    for name, ids in (("vectors", range(42)), ("more-vectors", range(42, 50))):
        write_lines(folder / f"{name}.jsonl", (json.dumps({"id": n % 42, "embedding": vectors[n]}) for n in ids))
    write_lines(folder / "vectors-of-more.jsonl", [json.dumps({"id": 101, "embedding": vectors[0]})])
    write_lines(folder / "broken-vectors.jsonl", lines_of(folder / "vectors.jsonl")[::-1] * 3 + ["{"] * 10)
    (folder / "functions.py").write_text(FUNCTIONS)
    (folder / "other.jinja").write_text("{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}")
    return folder


@pytest.fixture(scope="module")
def outcome(folder):
    """Give what a build stores for a trainer, or the message if it is refused."""
    known = {}

    def build(task, *flags):
        if (task, flags) not in known:
            output = folder / f"out{len(known)}"
            typed = [f"--task={task}", f"--input={folder}/rows.jsonl", "--allow=lost_text,mostly_dropped"]
            typed += [f"--embeddings={folder}/vectors.jsonl"] * (task == "distill")
            typed += [flag.replace("{}", str(folder)) for flag in flags]
            if task == "preference":
                typed = [re.sub(r"/(rows|more|broken)\.jsonl", r"/pairs-\1.jsonl", flag) for flag in typed]
            with redirect_stderr(io.StringIO()) as said:
                status = main([*typed, f"--output={output}", "--no_serving_graph", "--direct_num_workers=1"])
            assert status in (0, 2)
            known[task, flags] = (
                said.getvalue() if status else {path: data for path, data in tree_of(output).items() if "/" in path}
            )
        return known[task, flags]

    return build


def typed(name, value):
    return f"--{name}" if value is True else f"--{name}={value}"


def test_every_flag_has_a_case():
    assert CASES.keys() | OF_THE_RUN == build_flags().keys()


@pytest.mark.parametrize("task", TASKS)
def test_a_flag_changes_the_dataset_or_is_refused_by_name(task, outcome):
    ignored, unnamed = [], []
    for name, (value, *others) in CASES.items():
        value, *others = OF_A_TASK.get((task, name), [value, *others])
        if task in ("chat", "preference") and not re.search("vocab|tokenizer", f"{name} {others}"):
            others += [f"--vocab={MODEL}", "--sequence_length=256"][: 1 if name == "sequence_length" else 2]
        if isinstance(stored := outcome(task, *others, typed(name, value)), str):
            unnamed += [] if name in stored else [(name, stored)]
        elif (stored == outcome(task, *others)) != ((task, name) in ALREADY_SO):
            ignored.append(name)
    assert not ignored and not unnamed, f"Ignored: {ignored}. Refused for another cause: {unnamed}"


def test_no_second_value_replaces_the_first(refused, command):
    lists = {name for name, flag in build_flags().items() if flag.default == () or flag.adds_up}
    other = {"format": "csv", "header": "no", "encoding": "cp1250", "tokenizer": "char", "normalize": "nfc"}
    other |= {"dedup": "near", "length_unit": "char", "overlong": "truncate", "layout": "keras", "compression": "none"}
    other |= {"output_format": "text", "chat_date": "2021-01-01", "chat_turns": "each"}
    for name, (value, *_) in CASES.items():
        if value is not True and name not in lists:
            second = other.get(name) or (
                f"{value}x" if not isinstance(value, int | float) else value + (0.1 if value < 1 else 1)
            )
            assert f"--{name} is given twice" in refused(typed(name, value), typed(name, second))
    planned = json.loads(
        command("plan", f"--config={PROJECT}/examples/crawl.yaml", "--clean=url", "--clean=markup", "--json").out
    )
    assert planned["dropped"].keys() >= {"url", "markup"}
