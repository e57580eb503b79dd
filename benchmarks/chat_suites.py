"""The suites that measure `--task=chat` and `--decontaminate_words`."""

import json
import random
from itertools import cycle, islice
from pathlib import Path

from benchmarks import corpora
from benchmarks.measure import Run
from benchmarks.runs import Tables, isolated_peer, ours

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PAIRS_PER_CONVERSATION = 32


def conversations(work: Path, count: int) -> Path:
    """Write conversations of one to four exchanges, with short questions and answers of a few paragraphs."""

    def make(folder: Path) -> None:
        noise = random.Random(0)
        corpus = corpora.plain(work, count * _PAIRS_PER_CONVERSATION) / "train.en"
        with open(corpus, encoding="utf-8") as text, open(folder / "rows.jsonl", "w", encoding="utf-8") as out:
            sentences = cycle(line.strip() for line in text)

            def paragraph() -> str:
                return " ".join(islice(sentences, noise.randint(1, 4)))

            for _ in range(count):
                messages = [{"role": "system", "content": paragraph()}] if noise.random() < 0.3 else []
                for _ in range(noise.randint(1, 4)):
                    answer = "\n\n".join(paragraph() for _ in range(noise.randint(1, 3)))
                    messages += [{"role": "user", "content": paragraph()}, {"role": "assistant", "content": answer}]
                out.write(json.dumps({"messages": messages}) + "\n")

    return corpora.made(work / f"conversations-{count}", make) / "rows.jsonl"


def chat(work: Path, pairs: int) -> Tables:
    """Compare `chat` with `datasets.map` and `apply_chat_template`, with SmolLM2's tokenizer and template."""
    count, cache = pairs // _PAIRS_PER_CONVERSATION, work / "datasets-cache"
    rows = conversations(work, count)
    flags = ["--task=chat", f"--input={rows}", f"--vocab=hf:{SMOLLM2}"]
    runs = [
        Run(
            "chat_script.py", isolated_peer(work, "transformers", "chat_script.py", rows, SMOLLM2, cache), fresh=[cache]
        ),
        ours(work, "`--task=chat`", *flags),
    ]
    yield f"{count:,} conversations, {rows.stat().st_size / 1e6:,.0f} MB", runs


def word_runs(work: Path, pairs: int) -> Tables:
    """Measure what `--decontaminate_words=13` adds to `--decontaminate`, with a test set of 1% of the pairs."""
    test = corpora.random_words(work, pairs // 100)
    flags = [*corpora.sides(corpora.plain(work, pairs)), *corpora.WORDPIECE, "--no_serving_graph"]
    flags += [f"--test_source={test / 'train.en'}", f"--test_target={test / 'train.cs'}"]
    runs = [ours(work, f"`{flag}`", *flags, flag) for flag in ("--decontaminate", "--decontaminate_words=13")]
    yield f"{pairs:,} pairs", runs
