"""Publishing what a user's own stages have packed, so that it is a dataset with a manifest."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import apache_beam as beam

from beam_pipeline.inputs.changes import Work
from beam_pipeline.job.in_pipeline.build import check_output, first_state
from beam_pipeline.job.in_pipeline.steps import STATE, FinishPass, Publish, State
from beam_pipeline.job.run import Results, Run
from beam_pipeline.serving.launcher import Export
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from transforms.compat.beam import upstream
from transforms.core.block import Split
from transforms.core.errors import InputError
from transforms.readers.source import Source
from transforms.stages.base import CompositeStage, PickledOnce
from transforms.stages.clean import Normalize
from transforms.stages.diagnose import Measure
from transforms.stages.fingerprint import Fingerprints
from transforms.stages.grouping import Gather
from transforms.stages.pack import Pack, Packed
from transforms.stages.scan import CorpusSize
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import WriteShards
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.writers.destinations import Staging
from transforms.writers.staging import WrittenFile


class PublishPacked(CompositeStage):
    """Write what `Pack` gives, publish it, and give the last `State` as bytes.

    The manifest takes its settings and its tokenizers from the stages before. It lists no input files.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__()
        if others := [name for name in values if name not in ("output", "overwrite", "keep_replaced")]:
            raise InputError(
                f"{others[0]} is not for a WriteDataset after Pack, whose stages have settled the records."
            )
        self._values = values

    def expand(self, packed: Packed) -> beam.PCollection[bytes]:
        pack = upstream(packed["records"], Pack)[0].transform
        tokenizers = _tokenizers_of(packed)
        settings = Settings.of({**_values_of(packed, pack, tokenizers), **self._values, "no_serving_graph": True})
        contents = check_output(settings)
        if contents.paths and not settings.overwrite:
            raise InputError(f"{settings.output} holds a dataset. Use another folder, or pass overwrite=True.")
        pipeline = packed["blocks"].pipeline
        state = first_state(settings, pipeline)
        state.contents = contents
        state.run = _PackedRun(Work(settings, tokenizers, []), state.output, contents, state.spill)
        held: Any = {side: PickledOnce(tokenizer) for side, tokenizer in tokenizers.items()}
        results = {
            STATE: pipeline | beam.Impulse() | "Start" >> beam.FlatMap(_started, state.to_bytes()),
            "files": packed | WriteShards(Staging(state.run.staging_folder)),
            "statistics": packed["blocks"] | Measure(pack.task, held),
        }
        finished = results | Gather() | "Finish" >> beam.ParDo(FinishPass(partial(_finish, task=pack.task)))
        return finished | "Publish" >> beam.ParDo(Publish())


def _tokenizers_of(packed: Packed) -> dict[str, Tokenizer]:
    found = [dict(each.transform.tokenizers) for each in upstream(packed["blocks"], Tokenize)]
    models = {tuple((side, each.model, each.lowercase) for side, each in one.items()) for one in found}
    if len(models) != 1:
        raise InputError("A dataset has one tokenizer for each side. Put one Tokenize before Pack, for all rows.")
    return found[0]


def _values_of(packed: Packed, pack: Pack, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Any]:
    """Return the flags with which a build would lay out and order the records as these stages do."""
    task, order = pack.task, pack.order
    values = dict(task.stated)
    values |= {"task": task.name, "sequence_length": task.length, "overlong": task.overlong}
    values |= {f"{role}_token": token for role, token in task.special_tokens.items()}
    values |= {"seed": order.seed, "no_shuffle": not order.shuffle, "num_shards": order.num_shards}
    values["lowercase"] = all(tokenizer.lowercase for tokenizer in tokenizers.values())
    for each in upstream(packed["blocks"], Normalize):
        normalization = each.transform.normalizer.normalization
        values |= {"normalize": normalization.form, "fold_spaces": normalization.fold_spaces}
    return values


def _started(impulse: bytes, data: bytes) -> Iterator[bytes]:
    state = State.from_bytes(data)
    state.start_clock()
    yield state.to_bytes()


def _finish(run: Run, results: Results, *, task: Task) -> None:
    assert isinstance(run, _PackedRun)
    run.finish_packed(results, task)


class _PackedRun(Run):
    """A run without input files, whose only pass the user's own stages have made."""

    def _open_sources(self) -> dict[str, list[Source]]:
        return {}

    def finish_packed(self, results: Results, task: Task) -> None:
        files: list[WrittenFile] = results["files"]
        _check_names(files)
        self._labels = None
        self._task = task
        self._tokenizers = dict(self._given)
        self._finished = []
        self.manifest, _ = self._starting_point(task, self._tokenizers)
        size = CorpusSize({str(file.split): Split(str(file.split), file.split_rows) for file in files}, {})
        self.finish({**results, "size": [size], "fingerprints": [Fingerprints({})]}, Export())


def _check_names(files: list[WrittenFile]) -> None:
    if not files:
        raise InputError("No block reached Pack. Pass every block on, even an empty one.")
    if others := sorted({str(file.split) for file in files} - {*SPLITS}):
        raise InputError(f"A dataset has no split {others[0]!r}. Name each split one of {', '.join(SPLITS)}.")
    path, times = Counter(file.path for file in files).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"Two sets of rows would both be written to {path}. Make the blocks with ToBlocks or ReadParallelText, "
            "and send each block down one branch of the pipeline."
        )
