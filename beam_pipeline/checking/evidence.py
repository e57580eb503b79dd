"""What the checks go by. A build has counted it, and `plan` estimates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from beam_pipeline import console
from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.counts import Counts, total
from transforms.core.drops import FileDrops
from transforms.core.findings import Finding
from transforms.diagnostics.statistics import Statistics
from transforms.readers.source import Source
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Evidence:
    settings: Settings
    task: Task
    tokenizers: Mapping[str, Tokenizer]
    base: Manifest | None  # the dataset that the run adds to
    inputs: Sequence[Input]
    sources: Sequence[Source]
    added: Mapping[str, Counts]  # by split
    drops: Sequence[FileDrops]
    statistics: Statistics  # of train
    found: Sequence[Finding]  # what the stages have found in single blocks

    @property
    def train(self) -> Counts:
        return self.added.get("train", Counts())

    @cached_property
    def totals(self) -> dict[str, Counts]:
        """Return the counts of the whole dataset after the run."""
        earlier: Mapping[str, Counts] = self.base.splits if self.base else {}
        return {
            name: total(each[name] for each in (earlier, self.added) if name in each)
            for name in {**earlier, **self.added}
        }

    @property
    def train_files(self) -> str:
        """Name the new files of train for a message."""
        return console.listed([item.paths[0] for item in self.inputs if item.split == "train"], 3) or "the rows"

    def is_carved(self, split: str) -> bool:
        return split != "train" and any(self.settings.by_corpus(f"{split}_fraction"))
