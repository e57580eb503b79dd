"""A task is one class and one line in a table. It names its fields, and gets the packers and layouts as they are."""

import json
from typing import ClassVar

import apache_beam as beam
import numpy as np
import pytest

import beam_pipeline
from tests.helpers import Built, digits_vocabulary, write_lines
from transforms.compat.beam import CachedViews
from transforms.core.flags import Flag, number
from transforms.core.ragged import joined
from transforms.core.row_type import Kind, RowType
from transforms.tasks.base import Task
from transforms.tasks.framing import source_framing, target_framing
from transforms.tasks.layouts.decoder import encoder_decoder_layouts
from transforms.tasks.layouts.layout import Framed
from transforms.tasks.registry import TASKS


class QuestionAnswering(Task):
    """The encoder reads the question and then its context, and the decoder gives the answer."""

    name = "qa"
    fields = RowType(question=Kind.TEXT, context=Kind.TEXT, answer=Kind.TEXT)
    layouts: ClassVar = encoder_decoder_layouts("context", "answer")
    defaults: ClassVar = {"sequence_length": 8, "overlong": "truncate"}
    flags: ClassVar = {"question_length": Flag(2, "The most tokens in a question.", parse=number(int, 1, 9))}
    shared_flags = ("pack", "layout")

    def __init__(self, tokenizers, *, question_length, **settings):
        super().__init__(**settings)
        source, source_ids = source_framing(tokenizers["context"], self.layout, self.special_tokens)
        target, target_ids = target_framing(tokenizers["answer"], self.layout, self.special_tokens)
        self.templates = {"context": source, "answer": target}
        self.special_ids = {"question": source_ids, "context": source_ids, "answer": target_ids}
        self._question_length = question_length

    def limits(self):
        limits = super().limits()
        return limits | {"question": self._question_length, "context": limits["context"] - self._question_length}

    def room_of(self, examples):
        asked = examples["question"].lengths + examples["context"].lengths + self.templates["context"].added_length
        return [asked, self.uncut_lengths(examples)["answer"]]

    def sequences(self, examples):
        asked = joined([examples["question"], examples["context"]])
        return super().sequences(examples) | {"context": Framed(self.templates["context"].apply(asked))}


def has_no_nine(question, context, answer):
    return "9" not in question + context + answer


ROWS = [
    {"q": "1", "title": "2", "body": "3", "answer": "4"},
    {"q": "5 5 5", "title": "6", "body": "7", "answer": "8 8"},
    {"q": "1", "title": "2", "body": "3", "answer": "4"},
    {"q": "1", "title": "2", "body": "9", "answer": "4"},
]
KEYWORDS = {"task": "qa", "question_field": "q", "context_template": "{title} 0 {body}", "dedup": "exact"}
# A digit's id is four more than the digit. The start token is 2, and the end token 3.
EXPECTED = {
    "keras": {
        "encoder_inputs": [[5, 6, 4, 7, 9, 9, 10, 4, 11, 0]],
        "encoder_segment_ids": [[1, 1, 1, 1, 2, 2, 2, 2, 2, 0]],
        "decoder_inputs": [[2, 8, 2, 12, 12, 0, 0, 0, 0, 0]],
        "decoder_targets": [[8, 3, 12, 12, 3, 0, 0, 0, 0, 0]],
    },
    "huggingface": {"input_ids": [[5, 6, 4, 7, 3, 0], [9, 9, 10, 4, 11, 3]], "labels": [[8, 3, -100], [12, 12, 3]]},
}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(TASKS, "qa", f"{__name__}:QuestionAnswering")


def batch_of(folder):
    (batch,) = beam_pipeline.open_dataset(folder).numpy("train", 2, shuffle=False, drop_remainder=False)
    features = batch if isinstance(batch, dict) else batch[0] | {"decoder_targets": batch[1]}
    return {name: np.asarray(values).tolist() for name, values in features.items()}


def assert_right(built, layout):
    assert {name: batch_of(built.folder)[name] for name in EXPECTED[layout]} == EXPECTED[layout]
    assert built.counts()["dropped"] == {"duplicate": 1, "has_no_nine": 1}


@pytest.mark.parametrize(("layout", "pack"), [("keras", True), ("huggingface", False)])
def test_a_task_with_three_texts_takes_field_flags_templates_filters_dedup_packers_and_layouts(tmp_path, layout, pack):
    rows = write_lines(tmp_path / "rows.jsonl", map(json.dumps, ROWS))
    keywords = KEYWORDS | {"vocab": digits_vocabulary(tmp_path), "layout": layout, "pack": pack, "sequence_length": 10}
    beam_pipeline.build(input=rows, output=tmp_path / "out", filter=has_no_nine, no_shuffle=True, **keywords)
    assert_right(Built(tmp_path / "out"), layout)


def test_it_is_written_from_a_collection(tmp_path):
    pipeline = beam.Pipeline("FnApiRunner", options=CachedViews([]))
    keywords = KEYWORDS | {"vocab": digits_vocabulary(tmp_path), "layout": "huggingface", "filter": has_no_nine}
    pipeline | beam.Create(ROWS) | beam_pipeline.WriteDataset(tmp_path / "out", **keywords)
    pipeline.run().wait_until_finish()
    batch = batch_of(tmp_path / "out")
    assert {name: sorted(batch[name]) for name in EXPECTED["huggingface"]} == EXPECTED["huggingface"]
    assert Built(tmp_path / "out").counts()["dropped"] == {"duplicate": 1, "has_no_nine": 1}


def test_it_runs_through_every_command_with_flags_of_its_own(every_command, refused, tmp_path):
    flags = [f"--input={write_lines(tmp_path / 'rows.jsonl', map(json.dumps, ROWS[:2]))}", "--question_length=3"]
    flags += [f"--vocab={digits_vocabulary(tmp_path)}", "--no_shuffle"]
    built, planned, inspected, _ = every_command("--task=qa", "--question_field=q", "--context_field=body", *flags)
    assert built.records()["encoder_inputs"][:, :5].tolist() == [[5, 7, 0, 0, 0], [9, 9, 9, 11, 0]]
    assert planned["rows"] == {"train": 2} and "context  5 5 5 7" in inspected
    assert "--question_length is for --task=qa" in refused(*flags)
    assert "--context_field is for --task=qa" in refused(flags[0], "--context_field=body")
