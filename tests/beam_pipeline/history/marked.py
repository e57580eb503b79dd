"""Deliveries whose every word names its file and line, so that any record shows which rows it holds."""

import gzip
import json
import random
import re
from collections import Counter

import numpy as np

from beam_pipeline.publishing.manifest import read_manifest
from tests.helpers import write_lines

LM, CHAT = ["--task=lm", "--sequence_length=48"], ["--task=chat", "--sequence_length=256"]
PRETRAINING = ["--task=bert", "--pretraining", "--sequence_length=96"]
KINDS = {
    "pairs": ["--sequence_length=64", "--overlong=truncate"],
    "packed pairs": ["--sequence_length=200", "--pack", "--row_ids", "--compression=gzip"],
    "packed seqio": ["--sequence_length=200", "--pack", "--layout=seqio", "--output_format=array_record"],
    "lines": ["--output_format=text"],
    "bert": ["--task=bert", "--sequence_length=200", "--output_format=parquet"],
    "split documents": LM,
    "packed documents": [*LM, "--pack", "--layout=huggingface", "--output_format=parquet"],
    "running text": [*LM, "--concatenate", "--row_ids"],
    "running seqio": [*LM, "--concatenate", "--layout=seqio"],
    "running huggingface": [*LM, "--concatenate", "--layout=huggingface"],
    "megatron": ["--task=lm", "--output_format=megatron"],
    "packed chat": [*CHAT, "--pack"],
    "preference": ["--task=preference", "--sequence_length=256"],
    "sentence pairs": PRETRAINING,
    "full segments": [*PRETRAINING, "--no_next_sentence"],
}
_MARK = re.compile(r"\(([a-z]):(\d+)\)")


def deliver(folder, name, rows=40, *, kind="pairs"):
    """Write NAME.jsonl, and return the flags that build from all deliveries."""
    draw = random.Random(name)

    def text(line):
        return " ".join([f"({name}:{line})"] * draw.randint(1, 9))

    lines = range(1, rows + 1)
    flags = [f"--input={folder}/*.jsonl", *KINDS[kind], *["--tokenizer=byte"] * (kind != "lines")]
    if "--pretraining" in flags:
        write_lines(folder / f"{name}.txt", [f"({name}:{line})" if line % 9 else "" for line in lines])
        return [f"--input={folder}/*.txt", *flags[1:]]
    keys = ("source", "target")
    keys = ("text",) if "--task=lm" in flags else ("prompt", "chosen", "rejected") if kind == "preference" else keys
    made = ({key: text(line) + "!" * (key == "rejected") for key in keys} for line in lines)
    write_lines(folder / f"{name}.jsonl", map(json.dumps, made))
    return flags


def marks_in(text):
    return [(name, int(line)) for name, line in _MARK.findall(text)]


def mark_of(place):
    file, line = place
    return file.rpartition("/")[2].partition(".")[0], line


def record_texts(folder, split="train"):
    """The text of each record. The byte tokenizer's ids are the bytes, behind its special tokens."""
    manifest, texts = read_manifest(str(folder)), []
    names = [
        name
        for name in manifest.features
        if re.search(r"(targets|target_tokens|_ids|^source|^target)$|^encoder_input", name)
    ]
    names = [name for name in names if not re.search("segment|position|row_|type", name)]
    offset = next((entry.size - 256 for entry in manifest.tokenizers.values()), 0)
    for shard in manifest.splits[split].files:
        for records in manifest.output_format().read(shard.within(str(folder)), at_a_time=1000):
            arrays = records.parse(slice(None), manifest.features)
            for sides in zip(*(arrays[name] for name in names), strict=True):
                spelled = (
                    each if isinstance(each, str) else "".join(chr(n - offset) if n >= offset else "|" for n in each)
                    for each in sides
                )
                texts.append("|".join(spelled))
    return texts


def rejected(folder):
    """Count the rows that rejects/ lists, by split and reason."""
    counts = Counter()
    for path in folder.glob("rejects/*.jsonl"):
        for reject in map(json.loads, path.read_bytes().splitlines()):
            counts[reject["split"], reject["reason"]] += reject.get("rows", 1)
    return counts


def assert_ledger_adds_up(folder):
    splits = read_manifest(str(folder)).splits
    assert rejected(folder) == {(name, why): n for name, split in splits.items() for why, n in split.dropped.items()}
    for split in splits.values():
        assert split.read == split.examples + sum(split.dropped.values())
        assert split.records == sum(shard.records for shard in split.files)


def files_with(folder, text):
    """The files that hold a text, as such or as the ids that TFRecord gives the byte tokenizer's."""
    found = []
    for path in filter(lambda path: path.is_file(), sorted(folder.rglob("*"))):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        forms = [text.encode(), json.dumps(text)[1:-1].encode()]
        forms += [(np.frombuffer(text.encode(), np.uint8) + offset).tobytes() for offset in (3, 4, 5)]
        found += [str(path.relative_to(folder))] * any(form in data for form in forms)
    return found
