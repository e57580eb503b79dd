"""The settings of the command `vectors`."""

from dataclasses import dataclass

from transforms.core.errors import InputError
from transforms.core.flags import flag, number

_FILES, _WORDS, _OUTPUT = "vectors", "vocabulary", "output"


@dataclass(frozen=True, kw_only=True)
class VectorSettings:
    emb_file_both: str | None = flag(None, _FILES, "The file of word vectors for both sides.", metavar="PATH")
    emb_file_enc: str | None = flag(None, _FILES, "The file of word vectors for the source.", metavar="PATH")
    emb_file_dec: str | None = flag(None, _FILES, "The file of word vectors for the target.", metavar="PATH")
    skip_lines: int = flag(
        0, _FILES, "Skip this many lines at the top of each file of vectors.", parse=number(int, 0, 1000), metavar="N"
    )
    type: str = flag(
        "GloVe",
        _FILES,
        "This has no effect, because the format is recognized by the content.",
        choices=("GloVe", "word2vec"),
    )
    dict_file: str | None = flag(
        None, _WORDS, "OpenNMT-py's .vocab.pt, or one text vocabulary for both sides.", metavar="PATH"
    )
    source_vocab: str | None = flag(
        None,
        _WORDS,
        "The source's vocabulary: any that build takes, OpenNMT's, a .vocab or a vocab.json.",
        metavar="PATH",
    )
    target_vocab: str | None = flag(None, _WORDS, "The target's vocabulary, of the same kinds.", metavar="PATH")
    dataset: str | None = flag(None, _WORDS, "Take the vocabularies from this dataset.", metavar="FOLDER")
    output_file: str = flag(
        None, _OUTPUT, "Write PATH.enc.npy and PATH.dec.npy, and .pt files too if torch is installed.", metavar="PATH"
    )
    verbose: bool = flag(False, _OUTPUT, "List the tokens that have no vector.")

    def __post_init__(self) -> None:
        if self.emb_file_both and (self.emb_file_enc or self.emb_file_dec):
            raise InputError(
                "-emb_file_both excludes -emb_file_enc and -emb_file_dec. Give it alone, or the other two."
            )
        if not self.emb_file_both and not (self.emb_file_enc and self.emb_file_dec):
            raise InputError("Give -emb_file_both, or both -emb_file_enc and -emb_file_dec.")
        sided = (self.source_vocab, self.target_vocab)
        ways_given = [bool(self.dict_file), bool(self.dataset), any(sided)].count(True)
        if ways_given != 1 or any(sided) != all(sided):
            raise InputError("Give one of -dict_file, --dataset, or --source_vocab with --target_vocab.")
        if not self.output_file:
            raise InputError("-output_file is missing. Give the start of the output files' names.")
