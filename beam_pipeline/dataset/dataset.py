"""The public face of a stored dataset."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from beam_pipeline.dataset.corpora import asks_for_mix, has_own_mix, is_schedule, mix_weights, shards_of
from beam_pipeline.dataset.decoding import Decoder
from beam_pipeline.dataset.encoding import TextEncoder
from beam_pipeline.dataset.held_out_text import read_text
from beam_pipeline.dataset.indexed import IndexedRecords, MixedRecords
from beam_pipeline.dataset.megatron import blend_of
from beam_pipeline.dataset.mix_schedule import ScheduledReader
from beam_pipeline.dataset.numbered import with_record_numbers
from beam_pipeline.dataset.options import ReaderOptions, takes_reader_options
from beam_pipeline.dataset.origins import SplitOrigins, place_of
from beam_pipeline.dataset.preprocessing import Preprocessing
from beam_pipeline.dataset.rewrites import checked_rewrites, rewrites_for
from beam_pipeline.dataset.row_batches import RowBatchReader
from beam_pipeline.dataset.split_reader import Batches, SplitReader
from beam_pipeline.dataset.token_batches import TokenBatchReader
from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.publishing.versions import current_version, require_version
from transforms import storage
from transforms.tokenizers.base import Tokenizer


def open_dataset(folder: str | os.PathLike[str], *, version: int | None = None, rewrite: Any = None) -> "Dataset":
    """Open the dataset in a build's `--output`. If the build had a `rewrite`, `encode` needs it here again.

    A `version` pins it: its readers, and those that resume from their states, give that version's batches.
    """
    return Dataset(folder, version=version, rewrite=rewrite)


class Dataset:
    """A stored dataset. `manifest` holds its manifest.json as a dict, and `version` is its number.

    The three readers take the same options and give the same batches. `ReaderOptions` explains them.
    """

    def __init__(self, folder: str | os.PathLike[str], *, version: int | None = None, rewrite: Any = None) -> None:
        self._folder = storage.absolute(os.fspath(folder))
        stored = current_version(self._folder) if version is None else require_version(self._folder, version)
        self._manifest, self._is_pinned = stored.manifest, version is not None
        self.manifest: dict[str, Any] = stored.as_dict()
        self.version = self._manifest.version
        self._origins: dict[tuple[str, str | None], SplitOrigins] = {}
        self._rewrites = None if rewrite is None else checked_rewrites(self._manifest, rewrite)

    def _reader(self, split: str, options: ReaderOptions, *, numbered: bool = False) -> SplitReader:
        kind: type[SplitReader] = RowBatchReader if options.max_tokens is None else TokenBatchReader
        if is_schedule(options.mix):
            kind = ScheduledReader
        pinned = (options.state or {}).get("version")
        if pinned not in (None, self.version):
            return self._as_pinned_by_state(pinned)._reader(split, options, numbered=numbered)
        reader = kind(self._folder, with_record_numbers(self._manifest) if numbered else self._manifest, split, options)
        reader.pinned_version = self.version if self._is_pinned else pinned
        return reader

    def _as_pinned_by_state(self, version: int) -> "Dataset":
        """Open the version that a state was saved on, if this dataset can stand for it in `decode`."""
        if (
            not self._is_pinned
            and (other := Dataset(self._folder, version=version))._manifest.tokenizers == self._manifest.tokenizers
        ):
            return other
        raise ValueError(
            f"This state is pinned to version {version}, and the dataset was opened at version {self.version}. "
            f"Open it with open_dataset(..., version={version}), or leave out the state."
        )

    @takes_reader_options
    def numpy(self, split: str = "train", batch_size: int = 16, **options: Any) -> Batches:
        """Return an iterator of batches of NumPy arrays."""
        return Batches(self._reader(split, ReaderOptions(batch_size=batch_size, **options)))

    @takes_reader_options
    def tensorflow(self, split: str = "train", batch_size: int = 16, **options: Any) -> Any:
        """Return a `tf.data.Dataset`, ready for `model.fit`. Each pass over it draws other masks for `mask_rate`."""
        from beam_pipeline.dataset.for_tensorflow import as_dataset

        return as_dataset(self._reader(split, ReaderOptions(batch_size=batch_size, **options)))

    @takes_reader_options
    def torch(self, split: str = "train", batch_size: int = 16, **options: Any) -> Any:
        """Return an iterable PyTorch dataset of batches."""
        from beam_pipeline.dataset.for_torch import BatchDataset

        return BatchDataset(self._reader(split, ReaderOptions(batch_size=batch_size, **options)))

    @takes_reader_options
    def state_after(self, steps: int, split: str = "train", batch_size: int = 16, **options: Any) -> dict[str, Any]:
        """Return the `state` that a reader with these options has after `steps` batches."""
        return self._reader(split, ReaderOptions(batch_size=batch_size, **options)).state_after(steps)

    def records(
        self,
        split: str = "train",
        *,
        corpus: str | None = None,
        mix: Mapping[str, float] | None = None,
        mix_by: str | None = None,
        temperature: float | None = None,
    ) -> IndexedRecords:
        """Return a source for Grain: it has a length, and gives any record by its number as NumPy arrays.

        These are the stored records, unless a mix is asked for as from a reader.
        """
        options = ReaderOptions(corpus=corpus, mix=mix, mix_by=mix_by, temperature=temperature)
        return self._records(split, options, mixes=asks_for_mix(options))

    def _records(self, split: str, options: ReaderOptions, *, mixes: bool) -> IndexedRecords:
        corpus = options.corpus
        reader = RowBatchReader(self._folder, self._manifest, split, options)
        if mixes:
            weights = mix_weights(self._manifest, split, options)
            return MixedRecords(self._folder, self._manifest, split, weights, reader.as_batch)
        shards = self._manifest.splits[split].files if corpus is None else shards_of(self._manifest, split, corpus)
        return IndexedRecords(self._folder, self._manifest, shards, reader.as_batch)

    def torch_records(
        self,
        split: str = "train",
        *,
        corpus: str | None = None,
        mix: Mapping[str, float] | None = None,
        mix_by: str | None = None,
        temperature: float | None = None,
    ) -> Any:
        """Return `records` as a map-style PyTorch dataset. Like the readers, it has the config's mix by default."""
        from beam_pipeline.dataset.for_torch import RecordDataset
        from beam_pipeline.dataset.for_torch_packed import PackedRecordDataset

        options = ReaderOptions(corpus=corpus, mix=mix, mix_by=mix_by, temperature=temperature)
        follows_config = corpus is None and self._manifest.settings.get("shares_by") == "task"
        mixes = asks_for_mix(options) or (follows_config and has_own_mix(self._manifest, split))
        is_joined = self._manifest.settings["pack"] and self._manifest.settings["layout"] == "huggingface"
        return (PackedRecordDataset if is_joined else RecordDataset)(self._records(split, options, mixes=mixes))

    @takes_reader_options
    def records_at(self, step: int, split: str = "train", batch_size: int = 16, **options: Any) -> list[int]:
        """Return the numbers of the records in the batch that a reader with these options gives at a step, from 0."""
        asked = ReaderOptions(batch_size=batch_size, **options)
        reader = self._reader(split, asked, numbered=True)
        if reader.pinned_version not in (None, self.version):
            raise ValueError(
                f"Records are numbered within a version. Open the state's with version={reader.pinned_version}."
            )
        for numbers in reader.batches(step, 1 << 62) if step >= 0 else ():  # as one worker of very many would
            return numbers.tolist()
        raise IndexError(f"Such a reader has no step {step}. Steps are numbered from 0.")

    def origins(self, split: str, record: int, *, corpus: str | None = None) -> list[tuple[str, int]]:
        """Return the file and the line of each example in a record. Records are numbered as `records` numbers them."""
        if split not in self._manifest.splits:
            raise ValueError(f"{self._folder} has no split {split!r}. It has {', '.join(self._manifest.splits)}.")
        if (split, corpus) not in self._origins:
            shards = self._manifest.splits[split].files if corpus is None else shards_of(self._manifest, split, corpus)
            self._origins[split, corpus] = SplitOrigins(self._folder, self._manifest, shards)
        return [place_of(self._manifest, origin) for origin in self._origins[split, corpus].known(record)]

    def megatron_blend(
        self, *, mix: Mapping[str, float] | None = None, mix_by: str | None = None, temperature: float | None = None
    ) -> dict[str, list[str] | None]:
        """Return each split's weights and shards, as Megatron-LM's --per-split-data-args-path takes them in JSON."""
        return blend_of(self._folder, self._manifest, ReaderOptions(mix=mix, mix_by=mix_by, temperature=temperature))

    def encode(
        self,
        texts: Sequence[str] | None = None,
        *,
        corpus: str | None = None,
        as_stored: bool = False,
        tensors: bool = True,
        truncate: bool = False,
        **sides: Sequence[Any],
    ) -> Any:
        """Turn new text into a model's inputs, with the templates, rewrites, tags and cuts that the build applied.

        sides: A list of strings for each side, as in `source=[...]`, and for each field that a template names.
            A conversation may be given as `messages`. Without a target, the result is what a model starts from.
        corpus: The corpus whose tags and templates apply.
        as_stored: Return a dict of the features under their names in the shards, in place of a batch's inputs.
        texts: For lm, in place of `sides`. The result is `(x, y)` for these samples, uncut and padded to the longest.
        tensors: With `texts`, return PyTorch tensors. The other results are always NumPy arrays.
        truncate: Cut a row that is too long, where the build did not. A prompt for an answer is never cut.
        """
        view = view_of(self._manifest)
        recipe = self._preprocessing.recipe(self._manifest, corpus)
        rewrites = rewrites_for(recipe.rewrites, self._rewrites)
        if corpus is None and self._manifest.corpora and any("corpus" in each.context for each in rewrites):
            raise ValueError("A rewrite asks for the corpus, so pass corpus=.")
        encoder = TextEncoder(self._preprocessing, recipe, view, rewrites, corpus)
        if texts is None:
            return (encoder.features if as_stored else encoder.inputs)(sides, truncate=truncate)
        if sides or as_stored or truncate:
            raise ValueError(f"Name every list of texts, as in encode({next(iter(self._tokenizers))}=[...]).")
        batch = encoder.samples(texts)
        if not tensors:
            return batch
        from beam_pipeline.dataset.for_torch import as_tensors

        return as_tensors(batch)

    def decode(self, ids: Any, side: str | None = None, *, segments: Any = None) -> Any:
        """Turn ids back into text: a string for one row, and a list of strings for a batch.

        Padding, labels of -100, start tokens and tags are left out, and the text ends at the first end token.
        `side` is the target by default.

        A batch of packed targets gives a string for each of its examples. For a packed source, a prediction or
        a conversation, pass the batch's inputs as `segments` to get the same list, or else the side's segment ids.
        """
        side = self._side(side)
        return Decoder(self._manifest, side, self._tokenizers[side]).decode(ids, segments)

    def text(self, split: str, side: str | None = None, *, corpus: str | None = None) -> list[str]:
        """Return the rows of valid or test as the input had them, before normalization, templates and tags.

        The `row_ids` of a reader with the same `corpus` index the list. `side` is the target by default.
        """
        return read_text(self._folder, self._manifest, split, self._side(side), corpus)

    def vocabulary(self, side: str | None = None) -> list[str]:
        """Return a side's tokens in the order of their ids. `side` is the target by default."""
        tokenizer = self._tokenizers[self._side(side)]
        return [tokenizer.id_to_token(token_id) for token_id in range(len(tokenizer))]

    @cached_property
    def _preprocessing(self) -> Preprocessing:
        return Preprocessing.of(self._manifest, self._tokenizers)

    @cached_property
    def _tokenizers(self) -> dict[str, Tokenizer]:
        if not self._manifest.tokenizers:
            raise ValueError("This dataset holds text, and was built without a vocabulary.")
        return load_tokenizers(self._folder, self._manifest)

    def _side(self, side: str | None) -> str:
        """Return the side that is meant. A dataset with one side also answers to "source" and "target"."""
        sides = self._manifest.sides
        if side is not None and side in sides:
            return side
        if side is None or (len(sides) == 1 and side in ("source", "target")):
            return sides[-1]
        raise ValueError(f"side is {side!r}. This dataset has {' and '.join(map(repr, sides))}.")
