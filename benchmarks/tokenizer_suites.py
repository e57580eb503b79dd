"""The suites that measure SentencePiece models and tokenizer.json files."""

from functools import partial
from itertools import product
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks import corpora
from benchmarks import documents as document_corpus
from benchmarks.corpora import WORDPIECE, sides
from benchmarks.measure import DATA, Run, median_costs
from benchmarks.runs import Tables, isolated_peer, ours

GPT2, XLM_R, BERT = "openai-community/gpt2", "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"
_GPT2_END = 50256
_DOCUMENT_BYTES_A_PAIR = 384
_NORMALIZING = ["--normalize=nfkc", "--fold_spaces"]
_IDS_ALONE = ["--output_format=megatron", "--no_shuffle"]  # This comes closest to a call that only returns ids.


def tokenizers(work: Path, pairs: int) -> Tables:
    """Compare each kind of tokenizer, and learning two vocabularies, with given WordPiece vocabularies."""
    corpus = corpora.plain(work, pairs)
    learned = corpora.byte_pair_model(work, corpus / "train.en", corpus / "train.cs")
    learning = [*sides(corpus), "--tokenizer=wordpiece", "--lowercase"]
    vocabularies = {
        "SentencePiece, byte-pair": learned,
        "SentencePiece, unigram": DATA / "opennmt" / "sample.sp.model",
        **{f"`hf:{name}`": f"hf:{name}" for name in (GPT2, XLM_R, BERT)},
    }
    runs = [ours(work, "WordPiece", *sides(corpus), *WORDPIECE)]
    given = [*sides(corpus), "--allow=lost_text"]  # The unigram model lacks Czech letters.
    runs += [ours(work, name, *given, f"--vocab={vocabulary}") for name, vocabulary in vocabularies.items()]
    runs += [
        ours(work, "`--tokenizer=alnum`, learned", *given, "--tokenizer=alnum", "--no_serving_graph"),
        ours(work, "WordPiece with `--normalize=nfkc --fold_spaces`", *sides(corpus), *WORDPIECE, *_NORMALIZING),
        ours(work, "learning two SentencePiece models, as without flags", *sides(corpus)),
        ours(work, "learning two WordPiece vocabularies, and filling a cached graph", *learning),
        ours(work, "the same, first export of the serving graph", *learning, cold=True),
    ]
    yield f"{pairs:,} pairs", runs


def gigatoken(work: Path, pairs: int) -> Tables:
    """Compare `lm` data in GPT-2's ids with gigatoken, on both sides of the corpus twice."""
    text, out = corpora.both_sides_twice(work, pairs), work / "gigatoken-out"
    model = hf_hub_download(GPT2, "tokenizer.json")
    script = isolated_peer(work, "gigatoken", "gigatoken_script.py", text, model)
    flags = ["--task=lm", f"--input={text}", f"--vocab={model}"]
    forms = [
        "--output_format=megatron --no_shuffle",
        "--output_format=megatron",
        "--concatenate --layout=huggingface --no_shuffle",
        "--concatenate --layout=huggingface",
    ]
    runs = [
        Run("gigatoken_script.py", [*script, _GPT2_END, out], check=partial(_remove_files, out)),
        *(ours(work, f"`{form}`", *flags, *form.split()) for form in forms),
    ]
    yield f"{text.stat().st_size / 1e6:,.0f} MB of lines", runs


def documents(work: Path, pairs: int) -> Tables:
    """Compare `lm` data in today's tokenizers with gigatoken, on documents. 4 million pairs stand for 1.5 GB."""
    corpus, out = document_corpus.folder(work, "judge", pairs * _DOCUMENT_BYTES_A_PAIR), work / "gigatoken-out"
    for name, form in product(document_corpus.TOKENIZERS, document_corpus.FORMS):
        model = document_corpus.tokenizer(work, name)
        files = sorted(corpus.glob(f"*.{form}"))
        script = isolated_peer(work, "gigatoken", "gigatoken_documents.py", model / "tokenizer.json", 1, out, *files)
        runs = [
            Run("gigatoken_documents.py", script, check=partial(_remove_files, out)),
            ours(work, "ours", "--task=lm", f"--input={corpus}/*.{form}", f"--vocab={model}", *_IDS_ALONE),
        ]
        yield f"{name}, {len(files)} files of {form}", runs


def nanotoken(work: Path, pairs: int) -> Tables:
    """Compare unshuffled and unpadded WordPiece ids with nanotoken."""
    corpus, out = corpora.plain(work, pairs), work / "out"
    texts = [corpus / f"train.{language}" for language in corpora.LANGUAGES]
    script = isolated_peer(work, "nanotoken", "nanotoken_script.py", *texts, *corpora.VOCABULARIES, out)
    flags = [*sides(corpus), *WORDPIECE, "--layout=huggingface", "--no_shuffle"]
    yield f"{pairs:,} pairs", [Run("nanotoken_script.py", script, fresh=[out]), ours(work, "ours", *flags)]


def _remove_files(prefix: Path) -> None:
    for path in prefix.parent.glob(f"{prefix.name}.*"):
        path.unlink()


def uncached(work: Path, pairs: int) -> Tables:
    """Compare with the libraries' batch calls where a cache helps little: Chinese, Japanese, Thai and source code."""
    texts = {language: corpora.news(work, pairs // 4, language)[1] for language in ("zho-CN", "jpn", "tha")}
    texts["source code"] = corpora.source_code(work, pairs)
    print("\nMB a second once started, which leaves out the time of the same command on 1,000 lines")
    print("\n| text | tokenizer | the library | our `lm` job | speed | speed per core |\n|---|---|--:|--:|--:|--:|")
    for name, text in texts.items():
        models = {
            "SentencePiece, byte-pair": ("sentencepiece_script.py", corpora.byte_pair_model(work, text)),
            "SentencePiece, unigram": ("sentencepiece_script.py", hf_hub_download(XLM_R, "sentencepiece.bpe.model")),
            "XLM-R's tokenizer.json": ("tokenizers_script.py", hf_hub_download(XLM_R, "tokenizer.json")),
            "GPT-2's tokenizer.json": ("tokenizers_script.py", hf_hub_download(GPT2, "tokenizer.json")),
        }
        for kind, (script, model) in models.items():
            runs = []
            for path in (text, corpora.first_lines(work, text, 1000)):
                flags = ["--task=lm", f"--input={path}", "--format=text", f"--vocab={model}", *_IDS_ALONE]
                runs.append(Run(f"the library on {path}", isolated_peer(work, "libraries", script, model, path)))
                runs.append(ours(work, f"the job on {path}", *flags))
            library, job, library_start, job_start = median_costs(runs, repeat=1)
            megabytes = text.stat().st_size / 1e6
            theirs, mine = megabytes / (library.wall - library_start.wall), megabytes / (job.wall - job_start.wall)
            per_core = (library.cpu - library_start.cpu) / (job.cpu - job_start.cpu)
            print(
                f"| {name} | {kind} | {theirs:.0f} | {mine:.0f} | {mine / theirs:.2f}× | {per_core:.2f}× |", flush=True
            )
    yield from ()


def novel(work: Path, pairs: int) -> Tables:
    """Measure memory on words that never repeat, at a quarter of the pairs and at ten times that."""
    for name in (GPT2, XLM_R):
        sizes = (pairs // 4, pairs * 5 // 2)
        runs = [ours(work, f"{n:,} pairs", *sides(corpora.random_words(work, n)), f"--vocab=hf:{name}") for n in sizes]
        yield f"Random words, {name}", runs
