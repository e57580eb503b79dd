"""The suites of the benchmark. In each table, the ratios refer to the first run."""

import json
import shlex
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import (
    appended_suite,
    awkward_suite,
    chat_suites,
    compacting_suite,
    corpora,
    mixing_suite,
    nights_suite,
    noise_suites,
    release_suite,
    resume_suite,
    tokenizer_suites,
    variation_suite,
    write_dataset,
)
from benchmarks.corpora import VOCABULARIES, WORDPIECE, sides
from benchmarks.measure import DATA, Run, job, measure, output_of, peer
from benchmarks.runs import Tables, isolated_peer, ours


def _keras_script(work: Path, corpus: Path, batch: int) -> Run:
    command = peer("keras_script.py", corpus / "train.en", corpus / "train.cs", *VOCABULARIES, work / "out", batch)
    return Run(f"keras_script.py, batches of {batch:,}", command, fresh=[work / "out"])


def _tuned_script(work: Path, source: Path, target: Path, vocabularies: list[Path]) -> Run:
    command = isolated_peer(work, "tuned", "tuned_script.py", source, target, *vocabularies, work / "out")
    return Run("tuned_script.py", command, fresh=[work / "out"])


def tuned(work: Path, pairs: int) -> Tables:
    """Compare with the fastest peer."""
    corpus = corpora.plain(work, pairs)
    flags = [*sides(corpus), *WORDPIECE]
    runs = [
        _tuned_script(work, corpus / "train.en", corpus / "train.cs", VOCABULARIES),
        ours(work, "`--no_shuffle`", *flags, "--no_shuffle"),
        ours(work, "the defaults", *flags),
        ours(work, "the defaults, first export of the serving graph", *flags, cold=True),
        ours(work, "`--dedup=exact`", *flags, "--dedup=exact"),
        ours(work, "`--pack --dedup=exact`", *flags, "--pack", "--dedup=exact"),
    ]
    yield f"{pairs:,} pairs", runs


def workers(work: Path, pairs: int) -> Tables:
    """Compare one worker with two, and with two jobs at once, on two and a half times the pairs."""
    pairs = pairs * 5 // 2
    flags = [*sides(corpora.plain(work, pairs)), *WORDPIECE, "--no_shuffle"]
    one = ours(work, "1 worker", *flags, "--direct_num_workers=1")
    two = ours(work, "2 workers", *flags, "--direct_num_workers=2")
    half = job(*sides(corpora.plain(work, pairs // 2)), *flags[2:], "--direct_num_workers=1", f"--output={work}/out/")
    both = f"{shlex.join(map(str, half))}a & {shlex.join(map(str, half))}b && wait $!"
    apart = replace(one, name="two jobs of one worker at once, on half each", command=["sh", "-c", both])
    start = ours(work, "start-up: 1,000 pairs", *sides(corpora.plain(work, 1000)), *flags[2:])
    yield f"{pairs:,} pairs, `--no_shuffle`", [replace(run, cheap=False) for run in (one, two, apart)] + [start]


def scripts(work: Path, pairs: int) -> Tables:
    """Compare with the fastest peer on English into Ukrainian, Chinese and Hindi, on a quarter of the pairs."""
    vocabulary = DATA / "vocab" / "multi.txt"
    for language in ("ukr", "zho-CN", "hin"):
        source, target = corpora.news(work, pairs // 4, language)
        theirs = _tuned_script(work, source, target, [vocabulary, vocabulary])
        flags = [f"--source={source}", f"--target={target}", f"--vocab={vocabulary}", "--lowercase"]
        yield f"{pairs // 4:,} pairs, {language}", [theirs, ours(work, "the defaults", *flags)]


def stages(work: Path, pairs: int) -> Tables:
    """Show CPU time by stage with the defaults, beside the time for only reading and writing."""
    run = ours(work, "rehearsal", *sides(corpora.plain(work, pairs)), *WORDPIECE)
    measure(run)
    print(output_of([job()[0], "-m", "benchmarks.stages", work / "out", *run.command[3:-1]], run.environment))
    shutil.rmtree(work / "out")
    yield from ()


def readers(work: Path, pairs: int) -> Tables:
    """Compare each reader's records a second on one core with a plain TFRecordDataset with batched parsing."""
    out, names = work / "out", ("TFRecordDataset", "numpy", "torch", "tensorflow")
    corpus, (captions, embeddings) = corpora.plain(work, pairs // 4), corpora.captioned(work, pairs // 8)
    forms = {
        "translation": [*sides(corpus), *WORDPIECE],
        "translation, packed": [*sides(corpus), *WORDPIECE, "--pack"],
        "bert": ["--task=bert", *sides(corpus), f"--vocab={VOCABULARIES[0]}", "--allow=lost_text"],
        "distill": [
            "--task=distill",
            f"--input={captions}",
            f"--embeddings={embeddings[0]}",
            f"--vocab={VOCABULARIES[1]}",
            "--allow=lost_text",
        ],
        "lm": ["--task=lm", sides(corpus)[0]],
        "lm, packed": ["--task=lm", sides(corpus)[0], "--pack"],
    }
    print(f"\n| records a second | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for form, flags in forms.items():
        output_of(job(*flags, "--no_serving_graph", f"--output={out}"))
        for shard in out.glob("train/*"):  # The first reader must not pay for the disk.
            shard.read_bytes()
        rates = list(map(float, output_of([job()[0], "-m", "benchmarks.reading", out, *names]).split()))
        print(
            f"| {form} | " + " | ".join(f"{round(rate, -3):,.0f} ({rate / rates[0]:.1f}×)" for rate in rates) + " |",
            flush=True,
        )
        shutil.rmtree(out)
    yield from ()


def peers(work: Path, pairs: int) -> Tables:
    """Compare with all three scripts, on a quarter of the pairs."""
    pairs //= 4
    corpus, out = corpora.plain(work, pairs), work / "out"
    runs = [
        _tuned_script(work, corpus / "train.en", corpus / "train.cs", VOCABULARIES),
        _keras_script(work, corpus, 16),
        _keras_script(work, corpus, 1024),
        # Two workers in the runner's default mode are threads that open no port.
        Run(
            "textbook_beam.py",
            peer("textbook_beam.py", corpora.tsv(work, pairs), *VOCABULARIES, out, "--direct_num_workers=2"),
            fresh=[out],
        ),
        ours(work, "`--no_shuffle`", *sides(corpus), *WORDPIECE, "--no_shuffle"),
    ]
    yield f"{pairs:,} pairs", runs


def scale(work: Path, pairs: int) -> Tables:
    """Measure memory and time from half the pairs to five times as many, and on many small files."""
    small, large = pairs // 2, pairs * 5
    for name, form, more in (
        ("plain", corpora.plain, []),
        ("gzip", corpora.gzipped, []),
        ("`--num_shards=1`", corpora.plain, ["--num_shards=1"]),
    ):
        yield (
            f"Shuffled, {name}",
            [ours(work, f"{n:,} pairs", *sides(form(work, n)), *WORDPIECE, *more) for n in (small, large)],
        )
    forms = {
        "one pair of files": corpora.plain(work, small),
        "5,000 pairs of files": corpora.in_files(work, small, 5000),
    }
    yield f"{small:,} pairs", [ours(work, name, *sides(folder), *WORDPIECE) for name, folder in forms.items()]


def gzipped(work: Path, pairs: int) -> Tables:
    """Compare one gzip file for each side with plain text, on five times the pairs."""
    pairs *= 5
    forms = {"plain": corpora.plain(work, pairs), "gzip": corpora.gzipped(work, pairs)}
    yield f"{pairs:,} pairs", [ours(work, name, *sides(folder), *WORDPIECE) for name, folder in forms.items()]


def learning(work: Path, pairs: int) -> Tables:
    """Compare learning WordPiece vocabularies for Multi30k with keras_nlp's learner."""
    files = [DATA / "multi30k" / f"train.{language}.gz" for language in corpora.LANGUAGES]
    flags = [
        f"--source={files[0]}",
        f"--target={files[1]}",
        "--tokenizer=wordpiece",
        "--lowercase",
        "--no_serving_graph",
    ]
    runs = [Run("keras_nlp's learner", peer("keras_learner.py", *files)), ours(work, "learning and building", *flags)]
    yield "Multi30k, two vocabularies of 16,000", runs


def huggingface(work: Path, pairs: int) -> Tables:
    """Compare with datatrove, using GPT-2's tokenizer."""
    corpus, out, name = corpora.plain(work, pairs // 4), work / "out", "openai-community/gpt2"
    command = isolated_peer(
        work, "datatrove", "datatrove_script.py", name, out, corpus / "train.en", corpus / "train.cs"
    )
    runs = [
        Run("datatrove", command, fresh=[out]),
        ours(work, "the defaults", *sides(corpus), f"--vocab=hf:{name}", "--sequence_length=256"),
    ]
    yield f"{pairs // 4:,} pairs, {name}", runs


def distill(work: Path, pairs: int) -> Tables:
    """Compare joining captions to embeddings of 768 floats with a row-by-row generator."""
    rows, name, out = pairs // 8, "google-bert/bert-base-multilingual-cased", work / "out"
    captions, forms = corpora.captioned(work, rows)
    for embeddings in forms:
        flags = ["--task=distill", f"--input={captions}", f"--embeddings={embeddings}", f"--vocab=hf:{name}"]
        generator = Run("row_generator.py", peer("row_generator.py", captions, embeddings, name, out), fresh=[out])
        runs = [
            generator,
            ours(work, "`--no_shuffle`, as the generator", *flags, "--no_shuffle"),
            ours(work, "shuffled", *flags),
        ]
        yield f"{rows:,} embeddings in {embeddings.suffix}", runs


def vectors(work: Path, pairs: int) -> Tables:
    """Compare reading word vectors of 300 numbers each from text with gensim's loader."""
    words, out = pairs // 10, work / "out"
    path = corpora.word_vectors(work, words)
    load = f"from gensim.models import KeyedVectors; KeyedVectors.load_word2vec_format({str(path)!r})"
    flags = [f"--source_vocab={VOCABULARIES[0]}", f"--target_vocab={VOCABULARIES[1]}", f"--output_file={out}/vectors"]
    runs = [
        Run("gensim", [job()[0], "-c", load]),
        Run("`vectors`", job("vectors", f"--emb_file_both={path}", *flags), fresh=[out]),
    ]
    yield f"{words:,} vectors", runs


def formats(work: Path, pairs: int) -> Tables:
    """Compare the same rows as aligned text and as tables."""
    runs = [ours(work, "aligned text", *sides(corpora.plain(work, pairs)), *WORDPIECE)]
    runs += [ours(work, path.suffix, f"--input={path}", *WORDPIECE) for path in corpora.tables(work, pairs)]
    yield f"{pairs:,} pairs", runs


def cleaning(work: Path, pairs: int) -> Tables:
    """Compare the length, ratio and duplicate rules with OpusFilter, and check that both keep the same rows."""
    corpus, out = corpora.plain(work, pairs), work / "out"
    theirs = isolated_peer(work, "opusfilter", "opusfilter_script.py", corpus / "train.en", corpus / "train.cs", out)
    rules = ["--length_unit=word", "--min_length=3", "--max_length=50", "--max_length_ratio=2", "--dedup=exact"]
    flags = [*sides(corpus), *WORDPIECE[:2], *rules]
    check = partial(_check_kept, out, corpus)
    yield (
        f"{pairs:,} pairs",
        [
            Run("OpusFilter", theirs, fresh=[out], check=partial(_save_kept, out)),
            replace(ours(work, "`--no_shuffle`, as OpusFilter", *flags, "--no_shuffle"), check=check),
            replace(ours(work, "shuffled", *flags), check=check),
        ],
    )


def _save_kept(out: Path) -> None:
    (out / "kept.cs").replace(out.parent / "kept.cs")


def _check_kept(out: Path, corpus: Path) -> None:
    dropped = {json.loads(line)["line"] for path in out.glob("rejects/*") for line in path.read_text().splitlines()}
    with open(corpus / "train.cs", "rb") as lines, open(out.parent / "kept.cs", "rb") as theirs:
        kept = (line for number, line in enumerate(lines, 1) if number not in dropped)
        if not dropped or any(one.rstrip() != other.rstrip() for one, other in zip(kept, theirs, strict=True)):
            raise SystemExit("OpusFilter kept other rows.")
    print(f"Both dropped the same {len(dropped):,} rows.")


def append(work: Path, pairs: int) -> Tables:
    """Measure adding 1% to two and a half times the pairs, with deduplication against all of them."""
    pairs, out = pairs * 5 // 2, work / "appended"
    corpus, night = corpora.plain(work, pairs), corpora.plain(work, pairs // 100)
    flags = [*WORDPIECE, "--dedup=exact", "--no_serving_graph", "--append"]
    runs = [
        Run(
            "the full build",
            job(*sides(corpus), *flags, f"--output={work / 'out'}"),
            fresh=[work / "out"],
            check=partial((work / "out").replace, out),
        ),
        Run("`--append` of 1%", job(*sides(night), *flags, f"--output={out}"), check=partial(shutil.rmtree, out)),
        ours(work, "start-up: 1,000 pairs", *sides(corpora.plain(work, 1000)), *flags),
    ]
    yield f"{pairs:,} pairs", runs


SUITES = {
    suite.__name__: suite
    for group in (
        (tuned, workers, scripts, stages, readers, mixing_suite.mixing, appended_suite.appended, peers, scale, gzipped),
        (learning, huggingface, distill, vectors, formats, cleaning, append, release_suite.release),
        (nights_suite.nights,),
        (resume_suite.resume,),
        (variation_suite.variation,),
        (awkward_suite.awkward,),
        (compacting_suite.compact, compacting_suite.removal),
        (chat_suites.chat, chat_suites.word_runs),
        (noise_suites.clean, noise_suites.misaligned, noise_suites.language),
        (tokenizer_suites.tokenizers, tokenizer_suites.gigatoken, tokenizer_suites.uncached, tokenizer_suites.novel),
        (tokenizer_suites.documents, tokenizer_suites.nanotoken),
        (write_dataset.write_dataset, write_dataset.write_scale),
    )
    for suite in group
}
