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
    """The name of the corpus in the manifest's counts. The default is ."""

    weight: float | None
    """How often each row is written. The default is 1."""

    share: float | None
    """Its share of the tokens of train, beside the others'."""

    source_tag: str | None
    """The same as --source_tag, for this corpus."""

    tag: str | None
    """The same as --source_tag, for this corpus."""

    target_tag: str | None
    """The same as --target_tag, for this corpus."""

    source_template: str | None
    """A template that makes the source from the row's fields, such as 'translate English to German: {source}'."""

    target_template: str | None
    """A template that makes the target from the row's fields, such as '{answers.text.0}'."""


class CorpusKeywords(TypedDict, total=False):
    """Describes one of the corpora."""

    source: StrPath | Sequence[StrPath] | None
    """Text files with one example on each line, as paths or globs."""

    target: StrPath | Sequence[StrPath] | None
    """The translations of --source, line by line. The files pair up in sorted order."""

    label_file: StrPath | Sequence[StrPath] | None
    """The labels of --source for --task=bert, line by line."""

    input: StrPath | Sequence[StrPath] | None
    """Files that hold whole examples, such as JSONL, CSV, Parquet, TMX or plain text. Use this or --source."""

    source_field: str | int | None
    """The field of --input that holds the source: a name, a column number from 1, or a dotted path."""

    target_field: str | int | None
    """The field of --input that holds the target: a name, a column number from 1, or a dotted path."""

    text_field: str | int | None
    """The field of --input that holds the text: a name, a column number from 1, or a dotted path."""

    label_field: str | int | None
    """The field of --input that holds the label: a name, a column number from 1, or a dotted path."""

    source_template: str | None
    """A template that makes the source from the row's fields, such as 'translate English to German: {source}'."""

    target_template: str | None
    """A template that makes the target from the row's fields, such as '{answers.text.0}'."""

    text_template: str | None
    """A template that makes the text from the row's fields, such as '{title}: {body}'."""

    format: (
        Literal["text", "document", "tsv", "quoted_tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "wmt_xml",
        "wmt_sgm", "iwslt_xml", "parquet", "arrow", "npy"] | None
    )
    """The format of --input. By default it is detected from the content and the name. With document, each file is one
    row."""

    header: Literal["auto", "yes", "no"] | None
    """The same as --header, for this corpus."""

    encoding: str | None
    """The encoding of input that is not UTF-8 and has no byte order mark."""

    drop_markup_lines: bool | None
    """Drop every row in which a side is one tag or element, such as <P> or <title>a</title>. A pair that is nothing but
    markup is always dropped."""

    valid_source: StrPath | Sequence[StrPath] | None
    """The same as --source, for the valid split."""

    valid_target: StrPath | Sequence[StrPath] | None
    """The same as --target, for the valid split."""

    valid_label_file: StrPath | Sequence[StrPath] | None
    """The same as --label_file, for the valid split."""

    valid_input: StrPath | Sequence[StrPath] | None
    """The same as --input, for the valid split."""

    test_source: StrPath | Sequence[StrPath] | None
    """The same as --source, for the test split."""

    test_target: StrPath | Sequence[StrPath] | None
    """The same as --target, for the test split."""

    test_label_file: StrPath | Sequence[StrPath] | None
    """The same as --label_file, for the test split."""

    test_input: StrPath | Sequence[StrPath] | None
    """The same as --input, for the test split."""

    name: str | None
    """The name of the corpus in the manifest's counts. The default is ."""

    weight: float | None
    """How often each row is written. The default is 1."""

    share: float | None
    """Its share of the tokens of train, beside the others'."""

    tag: str | None
    """The same as --source_tag, for this corpus."""

    target_tag: str | None
    """The same as --target_tag, for this corpus."""

    source_tag: str | None
    """The same as --source_tag, for this corpus."""

    repair: bool | None
    """Mend HTML entities and mojibake in every split, before any rule sees them."""

    rewrite: Functions | None
    """Change the text of every split with this function, in a .py file or a module. It gets source and target, or text,
    as keywords, and returns a dict of the sides that it changes. One that asks for row returns the whole new row."""

    normalize: Literal["nfc", "nfkc"] | None
    """Apply this Unicode normalization."""

    fold_spaces: bool | None
    """Turn unusual spaces and control characters into spaces, and remove invisible characters."""

    dedup: Literal["none", "exact", "near", "source"] | None
    """Drop rows that repeat an earlier row exactly or nearly, or keep only the best target of each source. The default
    is none."""

    valid_fraction: float | None
    """Hold out this share of the rows as the valid split, chosen by a hash of their text. The default is 0."""

    test_fraction: float | None
    """Hold out this share of the rows as the test split, in the same way. The default is 0."""

    score_field: str | int | Sequence[str | int] | None
    """A field of --input that holds a score: a name, a column number or a dotted path."""

    min_score: float | str | Sequence[str] | Mapping[str, float] | None
    """Drop training rows whose score of this name is lower. A bare number serves where there is one score."""

    clean: str | Sequence[str] | None
    """Drop rows with these kinds of noise: markup, mojibake, url, no_letters, repeats, long_word, numbers, or all."""

    min_length: int | None
    """Drop rows whose source, target or text is shorter than this."""

    max_length: int | None
    """Drop rows whose source, target or text is longer than this."""

    max_length_ratio: float | None
    """Drop pairs whose lengths differ by more than this factor."""

    length_unit: Literal["token", "word", "char"] | None
    """What --min_length, --max_length and --max_length_ratio count. The default is token."""

    drop_untranslated: bool | None
    """Drop pairs whose target is a copy of the source."""

    max_unknown_share: float | None
    """Drop rows whose source, target or text has a larger share of unknown tokens."""

    source_language: str | None
    """Drop rows whose source or text is not in this language, such as en."""

    target_language: str | None
    """Drop rows whose target is not in this language."""

    benchmark: StrPath | Sequence[StrPath] | None
    """Drop training rows that hold text of this test set, in any format and with any fields. It is no split."""

    drop_misaligned: bool | None
    """Drop pairs whose sides are no translations of each other, by a model that the corpus teaches."""

    false_drop_rate: float | None
    """The share of good pairs that --drop_misaligned may cost. A higher one catches more. The default is 0.02."""

    filter: Functions | None
    """Drop the training rows for which this function, in a .py file or a module, returns false. It gets source and
    target, or text, as keywords, and may ask for row, corpus, split and scores."""

    score: Functions | None
    """Score the training rows with this function, which is called as a --filter is and returns a number. Its scores are
    stored, so that another --min_score does not run it again."""

    reverse: ReverseKeywords | None
    """Adds the same files as a second corpus, with the sides swapped."""


class DatasetKeywords(TypedDict, total=False):
    """Holds the flags that name no input and no output."""

    source_field: str | int | None
    """The field of --input that holds the source: a name, a column number from 1, or a dotted path."""

    target_field: str | int | None
    """The field of --input that holds the target: a name, a column number from 1, or a dotted path."""

    text_field: str | int | None
    """The field of --input that holds the text: a name, a column number from 1, or a dotted path."""

    label_field: str | int | None
    """The field of --input that holds the label: a name, a column number from 1, or a dotted path."""

    source_template: str | None
    """A template that makes the source from the row's fields, such as 'translate English to German: {source}'."""

    target_template: str | None
    """A template that makes the target from the row's fields, such as '{answers.text.0}'."""

    text_template: str | None
    """A template that makes the text from the row's fields, such as '{title}: {body}'."""

    format: (
        Literal["text", "document", "tsv", "quoted_tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "wmt_xml",
        "wmt_sgm", "iwslt_xml", "parquet", "arrow", "npy"] | None
    )
    """The format of --input. By default it is detected from the content and the name. With document, each file is one
    row."""

    header: Literal["auto", "yes", "no"] | None
    """Whether TSV and CSV files start with a header. The default is auto."""

    encoding: str | None
    """The encoding of input that is not UTF-8 and has no byte order mark."""

    drop_markup_lines: bool | None
    """Drop every row in which a side is one tag or element, such as <P> or <title>a</title>. A pair that is nothing but
    markup is always dropped."""

    corpus: str | Sequence[str] | None
    """Build only these of the config file's corpora."""

    temperature: float | None
    """The sampling temperature. At 1 the corpora keep their sizes, and a higher value repeats the smaller ones. The
    default is 1."""

    token_budget: int | None
    """The number of tokens in the records of train. Rows are left out or repeated to reach it."""

    mix_on_read: bool | None
    """Give each corpus its own shards and repeat no row, so that the corpora are mixed when they are read."""

    vocab: StrPath | None
    """A vocabulary file, a SentencePiece .model, a tokenizer.json, or hf:NAME for a Hugging Face model. Without one, a
    vocabulary is learned from the training rows."""

    source_vocab: StrPath | None
    """The vocabulary of the source alone, in any form that --vocab takes."""

    target_vocab: StrPath | None
    """The vocabulary of the target alone."""

    tokenizer: Literal["wordpiece", "sentencepiece", "unigram", "huggingface", "alnum", "char", "byte"] | None
    """The kind of tokenizer. By default it is detected from the vocabulary, or else chosen by the task."""

    vocab_size: int | None
    """The size of a learned vocabulary. The default is 16000."""

    shared_vocab: bool | None
    """Learn one vocabulary for both sides."""

    vocab_temperature: float | None
    """Learn the vocabulary as if the config file's corpora were mixed at this --temperature. The default is 1."""

    byte_fallback: bool | None
    """Learn a SentencePiece model that spells unseen characters in bytes and does not apply NFKC."""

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
    """A token that marks the source, or the only text of a row. It replaces the tokenizer's language code, or else
    comes first."""

    target_tag: str | None
    """A token that marks the target. It replaces the tokenizer's language code, or else comes first."""

    match_special_tokens: bool | None
    """Treat text such as </s> in the input as that special token. By default it stays plain text."""

    repair: bool | None
    """Mend HTML entities and mojibake in every split, before any rule sees them."""

    rewrite: Functions | None
    """Change the text of every split with this function, in a .py file or a module. It gets source and target, or text,
    as keywords, and returns a dict of the sides that it changes. One that asks for row returns the whole new row."""

    normalize: Literal["nfc", "nfkc"] | None
    """Apply this Unicode normalization."""

    fold_spaces: bool | None
    """Turn unusual spaces and control characters into spaces, and remove invisible characters."""

    dedup: Literal["none", "exact", "near", "source"] | None
    """Drop rows that repeat an earlier row exactly or nearly, or keep only the best target of each source. The default
    is none."""

    decontaminate: bool | None
    """Drop training rows whose source, target or text is also in valid or test."""

    decontaminate_words: int | None
    """The same as --decontaminate, but also drop rows that share N words in a row with valid or test. Try 13."""

    valid_fraction: float | None
    """Hold out this share of the rows as the valid split, chosen by a hash of their text. The default is 0."""

    test_fraction: float | None
    """Hold out this share of the rows as the test split, in the same way. The default is 0."""

    score_field: str | int | Sequence[str | int] | None
    """A field of --input that holds a score: a name, a column number or a dotted path."""

    min_score: float | str | Sequence[str] | Mapping[str, float] | None
    """Drop training rows whose score of this name is lower. A bare number serves where there is one score."""

    clean: str | Sequence[str] | None
    """Drop rows with these kinds of noise: markup, mojibake, url, no_letters, repeats, long_word, numbers, or all."""

    min_length: int | None
    """Drop rows whose source, target or text is shorter than this."""

    max_length: int | None
    """Drop rows whose source, target or text is longer than this."""

    max_length_ratio: float | None
    """Drop pairs whose lengths differ by more than this factor."""

    length_unit: Literal["token", "word", "char"] | None
    """What --min_length, --max_length and --max_length_ratio count. The default is token."""

    drop_untranslated: bool | None
    """Drop pairs whose target is a copy of the source."""

    max_unknown_share: float | None
    """Drop rows whose source, target or text has a larger share of unknown tokens."""

    source_language: str | None
    """Drop rows whose source or text is not in this language, such as en."""

    target_language: str | None
    """Drop rows whose target is not in this language."""

    benchmark: StrPath | Sequence[StrPath] | None
    """Drop training rows that hold text of this test set, in any format and with any fields. It is no split."""

    drop_misaligned: bool | None
    """Drop pairs whose sides are no translations of each other, by a model that the corpus teaches."""

    false_drop_rate: float | None
    """The share of good pairs that --drop_misaligned may cost. A higher one catches more. The default is 0.02."""

    filter: Functions | None
    """Drop the training rows for which this function, in a .py file or a module, returns false. It gets source and
    target, or text, as keywords, and may ask for row, corpus, split and scores."""

    score: Functions | None
    """Score the training rows with this function, which is called as a --filter is and returns a number. Its scores are
    stored, so that another --min_score does not run it again."""

    task: Literal["translation", "bert", "distill", "lm", "chat", "preference"] | None
    """The kind of model that the dataset will train. The default is translation."""

    sequence_length: int | None
    """The number of tokens in a record. The default is 64 for translation, 128 for bert, 32 for distill, 256 for lm,
    2048 for chat, 2048 for preference."""

    overlong: Literal["truncate", "drop", "drop_train", "split"] | None
    """What happens to a row that does not fit. drop_train drops it from train, but cuts it in valid and test. The
    default is drop_train for translation, truncate for bert, drop for distill, split for lm, drop_train for chat, drop
    for preference."""

    pack: bool | None
    """Put several short examples in one record, so that less of it is padding."""

    layout: Literal["keras", "seqio", "huggingface"] | None
    """The library whose names and shapes the features follow. The default is keras."""

    row_ids: bool | None
    """Add the feature row_ids, which numbers the rows of each split from 0."""

    no_shuffle: bool | None
    """Keep the training rows in the order of the input."""

    seed: int | None
    """The seed of the shuffle. The default is 0."""

    num_shards: int | None
    """The number of training shards. By default each shard holds about 64 MiB."""

    end_source: bool | None
    """For translation: put the end token after the source too, if the model's template does not."""

    label_names: str | Sequence[str] | None
    """For bert: the classes, in the order of their ids. A row with another label is dropped."""

    pretraining: bool | None
    """For bert: make pairs for next sentence prediction, from documents that blank lines separate."""

    no_next_sentence: bool | None
    """For bert: with --pretraining, make no pairs, but fill each record with running text."""

    concatenate: bool | None
    """For lm: join the documents, each followed by the end token, and cut them into full records."""

    chat_template: StrPath | None
    """For chat and preference: a Jinja file to use in place of the model's own chat template."""

    chat_turns: Literal["all", "last", "each"] | None
    """For chat: which answers carry a loss: all in one record, the last, or each in a record of its own. The default is
    all, but each where the template rewrites earlier answers."""

    chat_date: str | None
    """For chat and preference: the date that a chat template gets for today."""

    chat_option: str | Sequence[str] | None
    """For chat and preference: a variable for the chat template, as in enable_thinking=false."""

    output_format: Literal["tfrecord", "parquet", "array_record", "megatron", "text"] | None
    """The file format of the shards. The default is tfrecord."""

    compression: Literal["none", "gzip"] | None
    """How the shards are compressed. The default is none."""

    overwrite: bool | None
    """Replace a dataset that was built from other input or flags, or that is damaged."""

    no_serving_graph: bool | None
    """Do not write the tf.Transform graph that tokenizes text for serving."""

    append: bool | None
    """Add new input files to the dataset, and the new lines of files that have grown."""

    min_age: int | None
    """Skip and list input files that are younger than this. A later run reads them. The default is 0."""

    skip_bad_files: bool | None
    """Skip and list unreadable or misaligned input files. A later run tries them again."""

    keep_replaced: float | None
    """Keep replaced shards in .replaced/ for this long, so that a running training job can finish. The default is
    86400."""

    allow: str | Sequence[str] | None
    """Go on in spite of these findings, which otherwise stop the run or drop rows: overlap, lost_rows, new_vocabulary,
    unpaired_names, misaligned, lost_text, mostly_dropped, removed_rows."""

    max_unreadable: float | None
    """Fail if a larger share of a file's rows is malformed or badly encoded. The default is 0.1."""

    max_dropped: float | None
    """Fail if a larger share of the new training rows is dropped. The default is 1."""

    max_unknown_rate: float | None
    """Fail if a larger share of the new source, target or text tokens is unknown. The default is 1."""

    min_rows: int | None
    """Fail if there are fewer new training rows than this. The default is 0."""

    config: StrPath | None
    """A YAML file of flags, or the manifest.json of a dataset to build again. The command line overrides it."""

    json: bool | None
    """Print the result or the error as one JSON object, with the findings."""

    runner_option: str | Sequence[str] | None
    """An option to pass on to the runner's job server, which Beam itself does not know."""

    verbose: bool | None
    """Show Beam's log, and the traceback of a failure."""


class BuildKeywords(DatasetKeywords, total=False):
    """Holds every flag of a build."""

    source: StrPath | Sequence[StrPath] | None
    """Text files with one example on each line, as paths or globs."""

    target: StrPath | Sequence[StrPath] | None
    """The translations of --source, line by line. The files pair up in sorted order."""

    label_file: StrPath | Sequence[StrPath] | None
    """The labels of --source for --task=bert, line by line."""

    input: StrPath | Sequence[StrPath] | None
    """Files that hold whole examples, such as JSONL, CSV, Parquet, TMX or plain text. Use this or --source."""

    valid_source: StrPath | Sequence[StrPath] | None
    """The same as --source, for the valid split."""

    valid_target: StrPath | Sequence[StrPath] | None
    """The same as --target, for the valid split."""

    valid_label_file: StrPath | Sequence[StrPath] | None
    """The same as --label_file, for the valid split."""

    valid_input: StrPath | Sequence[StrPath] | None
    """The same as --input, for the valid split."""

    test_source: StrPath | Sequence[StrPath] | None
    """The same as --source, for the test split."""

    test_target: StrPath | Sequence[StrPath] | None
    """The same as --target, for the test split."""

    test_label_file: StrPath | Sequence[StrPath] | None
    """The same as --label_file, for the test split."""

    test_input: StrPath | Sequence[StrPath] | None
    """The same as --input, for the test split."""

    embeddings: StrPath | Sequence[StrPath] | None
    """The embeddings for --task=distill, as rows with an id and an embedding, or as .npy files."""

    valid_embeddings: StrPath | Sequence[StrPath] | None
    """The same as --embeddings, for the valid split."""

    test_embeddings: StrPath | Sequence[StrPath] | None
    """The same as --embeddings, for the test split."""

    output: StrPath | None
    """The folder that the dataset is written to."""

    corpora: Sequence[CorpusKeywords] | None
    """Several corpora that together are train, each with its name and its files."""


class BeamKeywords(TypedDict, total=False):
    """Holds the most used of Beam's options. All others work too, and a type checker takes them in `options`."""

    runner: str | None
    temp_location: str | None
    project: str | None
    region: str | None
    job_name: str | None
    flink_master: str | None
    job_endpoint: str | None
    environment_type: str | None
    environment_config: str | None
    sdk_container_image: str | None
    requirements_file: str | None
    s3_endpoint_url: str | None
    direct_num_workers: int | None
    num_workers: int | None
    max_num_workers: int | None
    parallelism: int | None


class Keywords(BuildKeywords, BeamKeywords, total=False):
    """Holds our flags and Beam's."""
