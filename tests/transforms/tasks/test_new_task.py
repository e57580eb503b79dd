"""A task is one class with its view, and one line in a table."""

import json
from typing import ClassVar

from tests.helpers import digits_vocabulary, write_lines
from transforms.core.features import Feature, Padded
from transforms.core.flags import Flag, number
from transforms.tasks.base import Task
from transforms.tasks.registry import TASKS
from transforms.tasks.view import SideFeatures, View
from transforms.tokenizers.specials import find_special_ids


class RetrievalView(View):
    def sides(self):
        return {side: SideFeatures(f"{side}_ids", side, None) for side in Retrieval.fields}

    def batch(self, records):
        return records["query_ids"], records["passage_ids"]


class Retrieval(Task):
    name = "retrieval"
    view = RetrievalView
    fields = ("query", "passage")
    input_flags = ()
    defaults: ClassVar = {"sequence_length": 4, "overlong": "truncate"}
    flags: ClassVar = {"query_length": Flag(2, "The number of tokens in a query.", parse=number(int, 1, 9))}

    def __init__(self, tokenizers, *, sequence_length, overlong, special_tokens, query_length):
        self.length, self.overlong = sequence_length, overlong
        self.special_ids = {side: find_special_ids(each, (), special_tokens) for side, each in tokenizers.items()}
        self._query_length = query_length

    def limits(self):
        return {"query": self._query_length, "passage": self.length}

    def features(self):
        return {f"{side}_ids": Feature("int64", (limit,)) for side, limit in self.limits().items()}

    def main_features(self):
        return {side: f"{side}_ids" for side in self.fields}

    def lay_out(self, examples, *, seed):
        return {f"{side}_ids": Padded(examples[side], limit) for side, limit in self.limits().items()}


def test_a_new_task_runs_through_every_command(every_command, refused, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "retrieval", f"{__name__}:Retrieval")
    rows = [{"passage": "3 4 5 6 7", "query": "1"}, {"passage": "8", "query": "2 2 2 2"}]
    flags = [f"--input={write_lines(tmp_path / 'rows.jsonl', map(json.dumps, rows))}", "--query_length=3"]
    flags += [f"--vocab={digits_vocabulary(tmp_path)}", "--no_shuffle"]
    built, planned, inspected, (queries, passages) = every_command("--task=retrieval", *flags)
    assert queries.tolist() == [[5, 0, 0], [6, 6, 6]] and passages.tolist() == [[7, 8, 9, 10], [12, 0, 0, 0]]
    assert built.records()["query_ids"].tolist() == queries.tolist() and built.manifest["settings"]["query_length"] == 3
    assert planned["rows"] == {"train": 2} and "passage  3 4 5 6" in inspected
    assert "--query_length is for --task=retrieval" in refused(*flags)
