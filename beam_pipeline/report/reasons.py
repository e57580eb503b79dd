"""What each reason for dropping a row means, and the rows that it dropped."""

from dataclasses import dataclass
from typing import Any

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.statistics_file import ReportData
from transforms.core.counts import total

MEANINGS = {
    "bad_encoding": "The bytes are not text in the expected encoding.",
    "bad_shape": "The embedding is missing or has another shape.",
    "contaminated": "The text also stands in valid, test or a benchmark.",
    "duplicate": "The row equals an earlier one.",
    "empty": "A text that the row needs is missing or blank.",
    "fuzzy": "The file marks the translation as unchecked.",
    "length_ratio": "One side is much longer than the other, in tokens or in --length_unit.",
    "long_word": "A word is so long that spaces seem to be missing.",
    "low_score": "A score is below --min_score.",
    "malformed": "The row does not have the form of its file, as with a missing cell or broken JSON.",
    "markup": "The text has a tag, an entity or other markup.",
    "misaligned": "The sides seem to be no translations of each other.",
    "missing_caption": "The embedding has no caption.",
    "missing_label": "The row has no label.",
    "mojibake": "The text has characters that were once read in the wrong encoding.",
    "near_duplicate": "The row is nearly the same as an earlier one.",
    "no_letters": "A side has no letter.",
    "no_loss": "No token that fits into a record would carry a loss.",
    "not_finite": "The embedding holds a NaN or an infinity.",
    "numbers": "The two sides have different numbers.",
    "removed": "The command remove took the row out.",
    "shared_record": "The row was in one record with a removed row, and that record could not be kept.",
    "repeated_header": "The row is the file's header again, as where tables were joined.",
    "repeats": "A word or a phrase repeats itself.",
    "same_source": "Another row has the same source, and a better score or an earlier place.",
    "sampled_out": "A weight, a share or the token budget asks for only some of the rows.",
    "template_error": "The chat template refuses the conversation.",
    "too_long": "The row is longer than the flags allow.",
    "too_short": "A side is shorter than --min_length.",
    "unknown_label": "The label is not one that the dataset can hold.",
    "unknown_share": "Too many of a side's tokens are unknown.",
    "unknown_token": "The vocabulary cannot encode the text, and has no unknown token.",
    "lost_text": "The chat template leaves out or changes a message, a call or the reasoning.",
    "image": "The conversation holds an image, a sound or a file, for which a record has no place.",
    "equal_answers": "The chosen and the rejected answer are the same.",
    "unproved_loss": "The chat template does not show where each answer starts and ends.",
    "untranslatable": "The file marks the text as not to be translated, or it names the translators.",
    "untranslated": "The two sides are equal.",
    "url": "The text has a web or mail address.",
    "wrong_language": "A side is not in the expected language.",
}


@dataclass(frozen=True)
class Dropped:
    reason: str
    meaning: str
    rows: int  # in all splits and runs
    examples: list[dict[str, Any]]


def dropped_by_reason(manifest: Manifest, data: ReportData) -> list[Dropped]:
    """Return the reasons, starting with the one that dropped the most rows."""
    functions = {function.rpartition("@")[0] for function in manifest.functions("filter")}
    meanings = MEANINGS | dict.fromkeys(functions, "Your function of this name, given with --filter, refused the row.")
    counts = sorted(total(manifest.splits.values()).dropped.items(), key=lambda item: -item[1])
    return [Dropped(reason, meanings.get(reason, ""), rows, data.rejects.get(reason, [])) for reason, rows in counts]
