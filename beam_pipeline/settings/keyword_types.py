"""The types of the Python keywords, for type checkers and editors. `python -m tools.flags_page` writes this file."""

# fmt: off
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Function: TypeAlias = str | Callable[..., object]
Functions: TypeAlias = Function | Sequence[Function] | Mapping[str, Function]


class ReverseKeywords(TypedDict, total=False):
    """Describes the reverse of a corpus."""

    name: str | None
    """Names the corpus in the manifest's counts. The default is ."""

    weight: float | None
    """Says how often each row is written. The default is 1."""

    source_tag: str | None
    """Does what --source_tag does, for this corpus."""

    tag: str | None
    """Does what --source_tag does, for this corpus."""

    target_tag: str | None
    """Does what --target_tag does, for this corpus."""

    source_template: str | None
    """Makes the source from the row's sides or fields, as in 'translate English to German: {source}'."""

    target_template: str | None
    """Makes the target from the row's sides or fields, as in '{answers.text.0}'."""


class CorpusKeywords(TypedDict, total=False):
    """Describes one of the corpora."""

    source: StrPath | Sequence[StrPath] | None
    """Gives line-aligned text for train, as paths or globs. The files of the sides pair up in sorted order."""

    target: StrPath | Sequence[StrPath] | None
    """Gives the other side of --source."""

    label_file: StrPath | Sequence[StrPath] | None
    """Gives the labels for bert, one on each line, aligned with --source."""

    input: StrPath | Sequence[StrPath] | None
    """Gives files of whole rows for train, such as text, CSV, JSONL, Parquet or TMX."""

    source_field: str | int | None
    """Names the field of --input that holds the source, by its name, its number from 1 or a dotted path."""

    target_field: str | int | None
    """Names the field of --input that holds the target, by its name, its number from 1 or a dotted path."""

    text_field: str | int | None
    """Names the field of --input that holds the text, by its name, its number from 1 or a dotted path."""

    label_field: str | int | None
    """Names the field of --input that holds the label, by its name, its number from 1 or a dotted path."""

    score_field: str | int | None
    """Names the field of --input that holds the score, by its name, its number from 1 or a dotted path."""

    min_score: float | None
    """Drops the rows of train with a lower score."""

    source_template: str | None
    """Makes the source from the row's sides or fields, as in 'translate English to German: {source}'."""

    target_template: str | None
    """Makes the target from the row's sides or fields, as in '{answers.text.0}'."""

    text_template: str | None
    """Makes the text from the row's sides or fields, as in '{title}: {body}'."""

    format: (
        Literal["text", "document", "tsv", "quoted_tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "wmt_xml",
        "wmt_sgm", "iwslt_xml", "parquet", "arrow", "npy"] | None
    )
    """Names the format of --input, which is otherwise told by content and name. A `document` is one row."""

    header: Literal["auto", "yes", "no"] | None
    """Does what --header does, for this corpus."""

    encoding: str | None
    """Names the encoding of input that is not UTF-8 and has no byte order mark."""

    drop_markup_lines: bool | None
    """Drops the rows of plain or aligned text in which a line is markup, such as <P> or <url>a</url>."""

    valid_source: StrPath | Sequence[StrPath] | None
    """Does what --source does, for the split valid."""

    valid_target: StrPath | Sequence[StrPath] | None
    """Does what --target does, for the split valid."""

    valid_label_file: StrPath | Sequence[StrPath] | None
    """Does what --label_file does, for the split valid."""

    valid_input: StrPath | Sequence[StrPath] | None
    """Does what --input does, for the split valid."""

    test_source: StrPath | Sequence[StrPath] | None
    """Does what --source does, for the split test."""

    test_target: StrPath | Sequence[StrPath] | None
    """Does what --target does, for the split test."""

    test_label_file: StrPath | Sequence[StrPath] | None
    """Does what --label_file does, for the split test."""

    test_input: StrPath | Sequence[StrPath] | None
    """Does what --input does, for the split test."""

    name: str | None
    """Names the corpus in the manifest's counts. The default is ."""

    weight: float | None
    """Says how often each row is written. The default is 1."""

    tag: str | None
    """Does what --source_tag does, for this corpus."""

    target_tag: str | None
    """Does what --target_tag does, for this corpus."""

    source_language: str | None
    """Does what --source_language does, for this corpus."""

    target_language: str | None
    """Does what --target_language does, for this corpus."""

    source_tag: str | None
    """Does what --source_tag does, for this corpus."""

    reverse: ReverseKeywords | None
    """Adds the same files as a second corpus, with the sides swapped."""


class DatasetKeywords(TypedDict, total=False):
    """Holds the flags that name no input and no output."""

    source_field: str | int | None
    """Names the field of --input that holds the source, by its name, its number from 1 or a dotted path."""

    target_field: str | int | None
    """Names the field of --input that holds the target, by its name, its number from 1 or a dotted path."""

    text_field: str | int | None
    """Names the field of --input that holds the text, by its name, its number from 1 or a dotted path."""

    label_field: str | int | None
    """Names the field of --input that holds the label, by its name, its number from 1 or a dotted path."""

    score_field: str | int | None
    """Names the field of --input that holds the score, by its name, its number from 1 or a dotted path."""

    min_score: float | None
    """Drops the rows of train with a lower score."""

    source_template: str | None
    """Makes the source from the row's sides or fields, as in 'translate English to German: {source}'."""

    target_template: str | None
    """Makes the target from the row's sides or fields, as in '{answers.text.0}'."""

    text_template: str | None
    """Makes the text from the row's sides or fields, as in '{title}: {body}'."""

    format: (
        Literal["text", "document", "tsv", "quoted_tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "wmt_xml",
        "wmt_sgm", "iwslt_xml", "parquet", "arrow", "npy"] | None
    )
    """Names the format of --input, which is otherwise told by content and name. A `document` is one row."""

    header: Literal["auto", "yes", "no"] | None
    """Says whether TSV and CSV files have a header. The default is auto."""

    encoding: str | None
    """Names the encoding of input that is not UTF-8 and has no byte order mark."""

    drop_markup_lines: bool | None
    """Drops the rows of plain or aligned text in which a line is markup, such as <P> or <url>a</url>."""

    corpus: str | Sequence[str] | None
    """Takes only the named ones of a config's corpora."""

    temperature: float | None
    """Repeats the smaller of a config's corpora, the more the further it is above 1. The default is 1."""

    mix_on_read: bool | None
    """Gives each of a config's corpora shards of its own and repeats no row, so that readers mix them."""

    vocab: StrPath | None
    """The vocabulary of all sides: a vocabulary file, a SentencePiece .model, a tokenizer.json or hf:NAME. Without one,
    a vocabulary is learned from train."""

    source_vocab: StrPath | None
    """The vocabulary of the source alone, in any form that --vocab takes."""

    target_vocab: StrPath | None
    """The vocabulary of the target alone."""

    tokenizer: Literal["wordpiece", "sentencepiece", "huggingface", "alnum", "char", "byte"] | None
    """The kind of tokenizer. By default the vocabulary's content tells it, and without a vocabulary the task does."""

    vocab_size: int | None
    """The size of a learned vocabulary. The default is 16000."""

    shared_vocab: bool | None
    """Learn one vocabulary for both sides."""

    vocab_temperature: float | None
    """Learn the vocabulary as if a config's corpora were mixed at this --temperature. The default is 1."""

    byte_fallback: bool | None
    """Let a learned SentencePiece model spell unseen characters in bytes, and change none by NFKC."""

    spare_tags: int | None
    """Reserve this many tokens in a learned vocabulary for the tags of corpora that are appended later. The default is
    0."""

    lowercase: bool | None
    """Apply Python's str.lower() before tokenizing."""

    pad_token: str | None
    """The token that pads a sequence, in place of the tokenizer's own."""

    start_token: str | None
    """The token that starts a sequence, in place of the tokenizer's own."""

    end_token: str | None
    """The token that ends a sequence, in place of the tokenizer's own."""

    source_tag: str | None
    """A token for the source, or for the text of a task that has only one side. It replaces the language code of the
    tokenizer's template, or else stands first."""

    target_tag: str | None
    """A token for the target. It replaces the language code of the tokenizer's template, or else stands first."""

    match_special_tokens: bool | None
    """Give a special token that is typed in the corpus its id. Otherwise it stays text."""

    rewrite: Functions | None
    """Change the text of every split with this function, in a .py file or a module. It gets source and target, or text,
    as keywords, and returns a dict of the sides that it changes."""

    normalize: Literal["nfc", "nfkc"] | None
    """Apply this Unicode normalization."""

    fold_spaces: bool | None
    """Turn unusual spaces and control characters into spaces, and remove invisible characters."""

    dedup: Literal["none", "exact", "near"] | None
    """Keep only the first of rows that are equal, or nearly so. The default is none."""

    decontaminate: bool | None
    """Drop rows of train with a side that is also in valid or test."""

    decontaminate_words: int | None
    """Do what --decontaminate does, and also drop rows that share a run of N words, such as 13, with valid or test."""

    valid_fraction: float | None
    """Move this share of train to valid, chosen by a hash of the text. The default is 0."""

    test_fraction: float | None
    """Move this share of train to test, in the same way. The default is 0."""

    clean: str | Sequence[str] | None
    """Drop rows with these kinds of noise: markup, mojibake, url, no_letters, repeats, long_word, numbers, or all."""

    min_length: int | None
    """Drop rows with a side that is shorter than this."""

    max_length: int | None
    """Drop rows with a side that is longer than this."""

    max_length_ratio: float | None
    """Drop pairs whose lengths differ by more than this factor."""

    length_unit: Literal["token", "word", "char"] | None
    """What the three length flags count. The default is token."""

    drop_untranslated: bool | None
    """Drop pairs whose sides are equal."""

    max_unknown_share: float | None
    """Drop rows with a side that has a larger share of unknown tokens."""

    source_language: str | None
    """Drop rows whose source, or only text, is not in this language."""

    target_language: str | None
    """Drop rows whose target is not in this language."""

    filter: Functions | None
    """Drop the rows of train for which this function, in a .py file or a module, returns false. It gets source and
    target, or text, as keywords."""

    task: Literal["translation", "bert", "distill", "lm", "chat"] | None
    """What to build. The default is translation."""

    sequence_length: int | None
    """The number of tokens in a record. The default is 64 for translation, 128 for bert, 32 for distill, 256 for lm,
    2048 for chat."""

    overlong: Literal["truncate", "drop", "split"] | None
    """What happens to a row that does not fit. The default is truncate for translation, truncate for bert, drop for
    distill, split for lm, truncate for chat."""

    pack: bool | None
    """Put several examples in one record."""

    layout: Literal["keras", "seqio", "huggingface"] | None
    """Write the features that this library takes. The default is keras."""

    row_ids: bool | None
    """Add the feature row_ids: each example's row in its split, from 0."""

    no_shuffle: bool | None
    """Keep train in the order of its input."""

    seed: int | None
    """The seed of the shuffle. The default is 0."""

    num_shards: int | None
    """The number of shards of train. By default each shard holds about 64 MiB."""

    end_source: bool | None
    """Put the end token after the source too, as T5 does."""

    label_names: str | Sequence[str] | None
    """The classes, in the order of their ids. A row with another label is dropped."""

    pretraining: bool | None
    """Make pairs for next sentence prediction, from documents that are parted by blank lines."""

    no_next_sentence: bool | None
    """With --pretraining, join the documents and cut them into full segments."""

    concatenate: bool | None
    """Join the documents, each followed by the end token, and cut them into full records."""

    chat_template: StrPath | None
    """A Jinja file to use in place of the model's own chat template."""

    chat_date: str | None
    """The date that a chat template gets for today."""

    chat_option: str | Sequence[str] | None
    """A variable for the chat template, as in enable_thinking=false."""

    output_format: Literal["tfrecord", "parquet", "array_record", "megatron", "text"] | None
    """The file format of the shards. The default is tfrecord."""

    compression: Literal["none", "gzip"] | None
    """How the shards are compressed. The default is none."""

    append: bool | None
    """Add the new input files, and the new lines of those that have grown."""

    min_age: int | None
    """Leave input files that were written less than this long ago for a later run, and list them. The default is 0."""

    skip_bad_files: bool | None
    """Leave unreadable or misaligned input files for a later run, and list them."""

    overwrite: bool | None
    """Replace a dataset that was built otherwise, or that is damaged."""

    keep_replaced: float | None
    """Keep replaced shards for so long, so that a running training job can finish. A later run deletes them. The
    default is 0."""

    no_serving_graph: bool | None
    """Skip the tf.Transform output."""

    max_unreadable: float | None
    """Fail if a larger share of a file's rows is malformed or badly encoded. The default is 0.1."""

    max_dropped: float | None
    """Fail if a larger share of train's new rows is dropped. The default is 1."""

    max_unknown_rate: float | None
    """Fail if a larger share of a side's new tokens is unknown. The default is 1."""

    min_rows: int | None
    """Fail if train gets fewer new rows. The default is 0."""

    config: StrPath | None
    """A YAML file whose keys are these flags, or the manifest.json of a dataset to build again. Flags win over it."""

    json: bool | None
    """Print one JSON object, with the warnings, however the run ends."""

    runner_option: str | Sequence[str] | None
    """An option that only the runner's job server knows."""

    verbose: bool | None
    """Show Beam's log, and the traceback of a failure."""


class BuildKeywords(DatasetKeywords, total=False):
    """Holds every flag of a build."""

    source: StrPath | Sequence[StrPath] | None
    """Gives line-aligned text for train, as paths or globs. The files of the sides pair up in sorted order."""

    target: StrPath | Sequence[StrPath] | None
    """Gives the other side of --source."""

    label_file: StrPath | Sequence[StrPath] | None
    """Gives the labels for bert, one on each line, aligned with --source."""

    input: StrPath | Sequence[StrPath] | None
    """Gives files of whole rows for train, such as text, CSV, JSONL, Parquet or TMX."""

    valid_source: StrPath | Sequence[StrPath] | None
    """Does what --source does, for the split valid."""

    valid_target: StrPath | Sequence[StrPath] | None
    """Does what --target does, for the split valid."""

    valid_label_file: StrPath | Sequence[StrPath] | None
    """Does what --label_file does, for the split valid."""

    valid_input: StrPath | Sequence[StrPath] | None
    """Does what --input does, for the split valid."""

    test_source: StrPath | Sequence[StrPath] | None
    """Does what --source does, for the split test."""

    test_target: StrPath | Sequence[StrPath] | None
    """Does what --target does, for the split test."""

    test_label_file: StrPath | Sequence[StrPath] | None
    """Does what --label_file does, for the split test."""

    test_input: StrPath | Sequence[StrPath] | None
    """Does what --input does, for the split test."""

    embeddings: StrPath | Sequence[StrPath] | None
    """Gives the embeddings for distill, as rows of id and embedding or as .npy."""

    valid_embeddings: StrPath | Sequence[StrPath] | None
    """Does what --embeddings does, for the split valid."""

    test_embeddings: StrPath | Sequence[StrPath] | None
    """Does what --embeddings does, for the split test."""

    output: StrPath | None
    """The dataset's folder."""

    corpora: Sequence[CorpusKeywords] | None
    """Several corpora that together are train, each with its name and its files."""
