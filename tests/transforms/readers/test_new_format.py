"""An input format is one class and one line in FORMATS."""

import pytest

from beam_pipeline import open_dataset
from tests.helpers import write_lines
from transforms.readers.formats.base import Fit
from transforms.readers.formats.staged import RecordSource
from transforms.readers.registry import FORMATS
from transforms.readers.text import streams

PAIRS = [("Good day", "Dobrý den"), ("Thank you", "Děkuji"), ("See you", "Na shledanou")]
LINES = ["#arrows", *(" => ".join(pair) for pair in PAIRS), "a line without its arrow"]


class Arrows(RecordSource):
    """A first line `#arrows`, and then lines of `source => target`."""

    title = "arrows"
    endings = ("arrows",)

    @classmethod
    def fit(cls, probe):
        return Fit.CERTAIN if probe.text.startswith("#arrows\n") else super().fit(probe)

    def find_sides(self, fields):
        return ["source", "target"]

    def records(self, feed):
        for number, line in enumerate(streams.as_text_file(feed.chunks()), 1):
            feed.note_row(number)
            cells = line.rstrip("\n").split(" => ")
            if not line.startswith("#"):
                yield number, cells if len(cells) == 2 else None


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FORMATS, "arrows", f"{__name__}:Arrows")


def test_a_new_format_runs_through_every_command_and_a_reader(build, command, tmp_path):
    flags = [f"--input={write_lines(tmp_path / 'pairs.txt', LINES)}", "--tokenizer=byte", "--no_shuffle"]
    assert "malformed" in command("plan", *flags).out
    built = build(*flags)
    assert built.reasons() == [(5, "malformed")]
    assert "Dobrý den" in command("inspect", built.folder).out
    command("verify", built.folder)
    data = open_dataset(built.folder)
    ((inputs, targets),) = data.numpy("train", batch_size=8, shuffle=False)
    assert list(zip(data.decode(inputs["encoder_inputs"], "source"), data.decode(targets), strict=True)) == PAIRS


@pytest.mark.parametrize(("name", "flags"), [("pairs.arrows", []), ("pairs.csv", ["--format=arrows"])])
def test_a_new_format_is_chosen_by_its_ending_or_by_the_flag(build, tmp_path, name, flags):
    built = build(f"--input={write_lines(tmp_path / name, LINES[1:4])}", "--tokenizer=byte", *flags)
    assert built.counts()["examples"] == 3
