"""Publishing what a user's own stages have packed, so that it is a dataset with a manifest."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.job.in_pipeline import STATE, State, check_output, finish_pass, publish
from beam_pipeline.job.resuming import Results
from beam_pipeline.job.run import BuildRun
from beam_pipeline.serving.launcher import Export
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from transforms.compat.beam import dumps, loads, upstream
from transforms.core.block import Split
from transforms.core.errors import InputError
from transforms.stages.base import Gather, composite
from transforms.stages.clean import Normalize
from transforms.stages.diagnose import Measure
from transforms.stages.files import Fingerprints
from transforms.stages.late import Late
from transforms.stages.pack import Pack, Packed
from transforms.stages.read import CorpusSize
from transforms.stages.tokenize import Tokenize
from transforms.stages.write import StageRejects, StageShards
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.writers.staging import WrittenFile
from transforms.writers.tfrecord import TFRecord


@composite
def PublishPacked(packed: Packed, values: Mapping[str, Any]) -> beam.PCollection[bytes]:
    """Write what `Pack` gives, publish it, and give the last `State`, pickled.

    The manifest takes its settings and its tokenizers from the stages before. It lists no input files.
    """
    if others := [name for name in values if name not in ("output", "overwrite", "keep_replaced")]:
        raise InputError(f"{others[0]} is not for a WriteDataset after Pack, whose stages have settled the records.")
    pack = upstream(packed["records"], Pack)[0].transform
    tokenizers = _tokenizers_of(packed)
    settings = Settings.of({**_values_of(packed, pack, tokenizers), **values, "no_serving_graph": True})
    contents = check_output(settings)
    if contents.paths and not settings.overwrite:
        raise InputError(f"{settings.output} holds a dataset. Use another folder, or pass overwrite=True.")
    pipeline = packed["blocks"].pipeline
    state = State.first(settings, pipeline)
    staging_folder = state.start_run(PendingRun(settings, tokenizers, []), contents).staging_folder
    results = {
        STATE: pipeline | beam.Impulse() | "Start" >> beam.Map(_started, dumps(state)),
        "files": packed["records"] | StageShards(staging_folder, TFRecord()),
        "rejects": packed["blocks"] | StageRejects(staging_folder),
        "statistics": packed["blocks"] | Measure(pack.task, Late.of(tokenizers)),
    }
    finish = beam.Map(finish_pass, partial(_finish, task=pack.task, tokenizers=Late.of(tokenizers)))
    return results | Gather() | "Finish" >> finish | "Publish" >> beam.Map(publish)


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
        values["repair"] = each.transform.normalizer.repairs
    return values


def _started(impulse: bytes, first: bytes) -> bytes:
    return dumps(replace(loads(first), started=time.time()))


def _finish(run: BuildRun, results: Results, *, task: Task, tokenizers: Late[Mapping[str, Tokenizer]]) -> None:
    """Finish a run without input files, whose only pass the user's own stages have made."""
    files: list[WrittenFile] = [*results["files"], *results["rejects"]]
    _check_names(files)
    run.take_task(task, tokenizers.load())
    sizes = {str(file.split): Split(str(file.split), file.split_rows) for file in files}
    run.finish({**results, "size": [CorpusSize(sizes, {})], "fingerprints": [Fingerprints({})]}, Export())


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
