"""A cleaning rule is one class, and one line in a table."""

from typing import ClassVar

from tests.helpers import numbered_corpus, row_numbers, write_lines
from transforms.cleaning.rules.base import Rule
from transforms.cleaning.rules.registry import RULES
from transforms.core.flags import Flag


class BannedWord(Rule):
    flags: ClassVar = {"banned_word": Flag(None, "Drop rows whose source holds this word.", metavar="WORD")}

    def __init__(self, context, *, banned_word):
        self._word = banned_word

    def __call__(self, block):
        return block.drop([self._word in row.split() for row in block.text["source"].strings()], "banned")


def test_a_new_rule_runs_through_every_command(every_command, build, tmp_path, monkeypatch):
    flags = [*numbered_corpus(tmp_path, 5), "--no_shuffle"]
    before = build(*flags)
    monkeypatch.setitem(RULES, "banned_word", f"{__name__}:BannedWord")
    built, planned, inspected, (inputs, _) = every_command(*flags, "--banned_word=3")
    assert row_numbers(inputs["encoder_inputs"]) == [0, 1, 2, 4] and built.reasons() == [(4, "banned")]
    assert planned["dropped"] == {"banned": 0.2} and "1 banned" in inspected
    assert "Nothing to do" in build(*flags, output=before.folder).out
    config = write_lines(tmp_path / "config.yaml", ["banned_word: 3"])
    assert "--banned_word was None" in build(*flags, f"--config={config}", output=before.folder, status=2).err
