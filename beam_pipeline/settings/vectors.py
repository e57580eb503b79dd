"""The settings of the command `vectors`."""

from dataclasses import dataclass

from transforms.core.errors import InputError
from transforms.core.flags import flag, number

_FILES, _WORDS, _OUTPUT = "vectors", "vocabulary", "output"


@dataclass(frozen=True, kw_only=True)
class VectorSettings:
    emb_file_both: str | None = flag(None, _FILES, "vectors for both sides", metavar="PATH")
    emb_file_enc: str | None = flag(None, _FILES, "vectors for the source", metavar="PATH")
    emb_file_dec: str | None = flag(None, _FILES, "vectors for the target", metavar="PATH")
    skip_lines: int = flag(0, _FILES, "lines to pass over at the top", parse=number(int, 0, 1000), metavar="N")
    type: str = flag("GloVe", _FILES, "changes nothing: the content tells the format", choices=("GloVe", "word2vec"))
    dict_file: str | None = flag(None, _WORDS, "OpenNMT-py's .vocab.pt, or its text vocabulary", metavar="PATH")
    source_vocab: str | None = flag(None, _WORDS, "any vocabulary that build takes, or OpenNMT's", metavar="PATH")
    target_vocab: str | None = flag(None, _WORDS, "likewise", metavar="PATH")
    dataset: str | None = flag(None, _WORDS, "take the vocabularies of this dataset", metavar="FOLDER")
    output_file: str = flag(
        None, _OUTPUT, "the start of the names of .enc.npy, .dec.npy, .enc.pt and .dec.pt", metavar="PATH"
    )
    verbose: bool = flag(False, _OUTPUT, "list the missing words")

    def __post_init__(self) -> None:
        if self.emb_file_both and (self.emb_file_enc or self.emb_file_dec):
            raise InputError(
                "-emb_file_both excludes -emb_file_enc and -emb_file_dec. Give it alone, or the other two."
            )
        if not self.emb_file_both and not (self.emb_file_enc and self.emb_file_dec):
            raise InputError("Give -emb_file_both, or both -emb_file_enc and -emb_file_dec.")
        sided = (self.source_vocab, self.target_vocab)
        if bool(self.dict_file) + bool(self.dataset) + any(sided) != 1 or any(sided) != all(sided):
            raise InputError("Give one of -dict_file, --dataset, or --source_vocab with --target_vocab.")
        if not self.output_file:
            raise InputError("-output_file is missing. Give the start of the output files' names.")
