"""What a task says: its fields, its flags, and how it frames a row's ids. Its packer and its layout do the rest."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Columns, Feature, record_count
from transforms.core.findings import Finding
from transforms.core.flags import Flag
from transforms.core.origins import CUT, ORIGIN, REPEATS, ROWS, counts_of, entries_of
from transforms.core.ragged import Ragged
from transforms.core.row_type import RowType
from transforms.core.table import Table
from transforms.shuffle.chunks import ShardChunk, rows_in_chunk
from transforms.shuffle.mixing import COPY, CORPUS
from transforms.shuffle.order import PIECE, ROW_IDS
from transforms.shuffle.packing import Packing
from transforms.tasks.labels import Labels
from transforms.tasks.layouts.layout import Framed, Layout
from transforms.tasks.packers import Bins, Packer, Sequences, WholeRows
from transforms.tasks.tags import Tags
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds
from transforms.tokenizers.templates import TAG, SegmentedTemplate, Template

_NO_LIMIT = (1 << 31) - 1  # No row is so long.
_UNPADDED_ROW_BYTES = 384  # a generous guess at what a row takes in a shard without padding
_WHOLE_ROWS_CHUNK_BYTES = 4 << 20
_RECORD_FLAGS = ("sequence_length", "overlong", "pack", "concatenate", "end_source", "row_ids", "pretraining")
_TOKEN_FLAGS = ("pad_token", "start_token", "end_token")


def encode_sides(block: Block, tokenizers: Mapping[str, Tokenizer]) -> Block:
    """Give a block the ids of each side's text."""
    columns = {side: tokenizer.encode_corpus(block.text[side]) for side, tokenizer in tokenizers.items()}
    return replace(block, ids=Table(columns))


class Task:
    """A subclass is made from the tokenizers by side and from keywords, each of which is a setting of that name.

    It sets `special_ids` and `templates`. By default each side then becomes a sequence of its own, cut to fit.
    """

    name: ClassVar[str]
    fields: ClassVar[RowType]
    optional_fields: ClassVar[tuple[str, ...]] = ()
    layouts: ClassVar[Mapping[str, Layout]]  # by the value of --layout, or of --output_format for whole rows

    defaults: ClassVar[dict[str, Any]]  # at least "sequence_length" and "overlong"
    flags: ClassVar[Mapping[str, Flag]] = {}  # those that only this task has
    shared_flags: ClassVar[tuple[str, ...]] = ()  # those that it takes, of the ones that only some tasks take
    joining_flags: ClassVar[tuple[str, ...]] = ()  # the switches that cut records out of several rows
    overlong_choices: ClassVar[tuple[str, ...]] = ("truncate", "drop", "drop_train")
    advice_on_cutting = "Raise it to keep more."  # what to do if --sequence_length cuts off much
    measures_text = False  # whether `row_bytes` needs a split's `text_bytes`, which may cost a pass over the input

    default_tokenizer: ClassVar[str | None] = None  # With None, a SentencePiece model that loses no text is learned.
    input_may_hold_vocabulary: ClassVar[bool] = False  # whether the input can bring one for that tokenizer
    vocabulary_specials: ClassVar[tuple[str, ...]] = ("[PAD]", "[UNK]", "[START]", "[END]")  # of a learned vocabulary
    can_serve: ClassVar[bool] = False  # whether `serving_sequences` does what `examples` and `sequences` do

    # It is sent to workers, so it keeps these and not the tokenizers.
    special_ids: Mapping[str, SpecialIds]  # by side
    templates: Mapping[str, Template] = {}  # by side, the special tokens that the task puts around the text
    typed_templates: Mapping[str, Template] = {}  # by side, those of them that are not added twice if a row types them
    leading_ids: Mapping[str, tuple[int, ...]] = {}  # by side, those that a tag does not add a second time
    segmented_template: SegmentedTemplate | None = None  # the whole template, where the sides share one sequence
    value_features: Mapping[str, Feature] = {}  # the columns of the examples that are stored beside the sequences
    tags: Tags = Tags()
    labels: Labels | None = None

    def __init__(
        self,
        *,
        sequence_length: int | None = None,
        overlong: str | None = None,
        pack: bool = False,
        layout: str | None = None,
        output_format: str = "tfrecord",
        special_tokens: Mapping[str, str] | None = None,
        features_by: str = "trainer",
    ) -> None:
        self.stated: dict[str, Any] = {"pack": pack} | (
            {"layout": layout} if layout else {}
        )  # the flags, for a hand-made pipeline
        self.layout = self.layout_for(self.stated | {"output_format": output_format, "features_by": features_by})
        self.special_tokens = dict(special_tokens or {})
        self.packer: Packer
        if self.layout.whole_rows:
            self.overlong, self.packer, self.measures_text = "truncate", WholeRows(_NO_LIMIT), True
            return
        self.overlong = overlong or self.defaults["overlong"]
        if self.overlong not in self.overlong_choices:
            raise InputError(f"{self.name} has no overlong={overlong!r}. Choose {' or '.join(self.overlong_choices)}.")
        length = self.defaults["sequence_length"] if sequence_length is None else sequence_length
        self.packer = Bins(length) if pack else Packer(length)

    @classmethod
    def takes(cls, flag: str) -> bool:
        """Return whether the task names this flag. One that no task names is for all."""
        return flag in (*cls.shared_flags, *cls.flags, *(f"{name}_field" for name in cls.fields))

    @classmethod
    def for_settings(cls, settings: Mapping[str, Any]) -> type["Task"]:
        """Return the task that these settings ask for, where a flag changes what a row is."""
        return cls

    @classmethod
    def layout_for(cls, settings: Mapping[str, Any]) -> Layout:
        """Return the layout that these settings choose. A missing setting has its default."""
        name = settings.get("layout") or cls.defaults.get("layout", "keras")
        layout = cls.layouts.get(settings.get("output_format", "")) or cls.layouts.get(name)
        if layout is None:
            choices = " or ".join(name for name, each in cls.layouts.items() if not each.whole_rows)
            raise InputError(f"--task={cls.name} has no --layout={name}. Choose {choices}.")
        if not settings.get("pack") or layout.whole_rows:
            return layout.unpacked()
        if not layout.is_packed:
            raise InputError(
                "The encoder-decoder models of transformers cannot keep packed pairs apart. "
                "Leave --pack out, and read with bucket=True to save padding."
            )
        return layout if settings.get("features_by", "trainer") == "trainer" else layout.without("lengths")

    @classmethod
    def defaults_for(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        if whole := cls.layouts.get(settings.get("output_format", "")):
            return {"sequence_length": None, "overlong": None, "layout": whole.stated_as}
        return cls.defaults

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        """Raise for settings that do not go together in this task. It is called before any input is read."""
        layout = cls.layout_for(settings)
        if not layout.whole_rows:
            return
        given = [f"--{name}" for name in _RECORD_FLAGS + (() if layout.writes_ids else _TOKEN_FLAGS) if settings[name]]
        if settings["layout"] != layout.stated_as:
            given.append(f"--layout={settings['layout']}")
        if given:
            raise InputError(
                f"--output_format={settings['output_format']} holds {layout.whole_rows}, so {given[0]} has no meaning "
                "there. Leave it out, or choose another format."
            )

    @classmethod
    def from_values(cls, tokenizers: Mapping[str, Tokenizer], value_of: Callable[[str], Any]) -> "Task":
        """Make the task, asking `value_of` for each keyword that it takes."""
        parameters = [each for base in cls.__mro__ for each in inspect.signature(base.__init__).parameters.values()]  # type: ignore[misc]
        names = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
        return cls(tokenizers, **{name: value_of(name) for name in names})  # type: ignore[call-arg, arg-type]

    @property
    def length(self) -> int:
        return self.packer.length

    def require_room(self, enough: bool) -> None:
        if not enough:
            raise InputError(f"--sequence_length={self.length} leaves no room beside the special tokens. Raise it.")

    def set_tags(self, tags: Tags) -> None:
        """Give the rows of every split these tags."""
        self.tags = tags.without(self.leading_ids)
        self.special_ids = {
            side: replace(special, start=tags.by_side.get(side)) if special.start == TAG else special
            for side, special in self.special_ids.items()
        }

    def sides_that_need_tags(self) -> list[str]:
        """Return the sides whose template has a place for a language code."""
        return [side for side, template in self.templates.items() if template.needs_tag]

    def notes(self, tokenizers: Mapping[str, Tokenizer]) -> list[str]:
        """Return what a user should know about how the task writes its rows, a line for each matter."""
        return []

    def findings(self, train: Counts) -> list[Finding]:
        """Return what looks like a mistake in the counts of a run's train."""
        return []

    # From rows to examples.

    def encode_block(self, block: Block, tokenizers: Mapping[str, Tokenizer]) -> Block:
        """Give a block its ids. A task overrides this if it does not encode each side by itself."""
        return encode_sides(block, tokenizers)

    def tagged_ids(self, block: Block) -> Table:
        """Return each side's ids, with the row's tag first. A template may move it from there."""
        for side in self.sides_that_need_tags():
            if side not in self.tags.by_side and not self.tags.by_corpus:
                raise InputError(f"The template of the {side} has a language code. Give its id to the task's set_tags.")
        ids = block.tokenized()
        stripped = {side: typed.strip(ids[side]) for side, typed in self.typed_templates.items() if typed.added_length}
        return self.tags.prepend(replace(block, ids=ids.with_columns(**stripped)) if stripped else block)

    def limits(self) -> dict[str, int]:
        """Return how many of each side's ids fit in a record beside its special tokens."""
        return {
            side: self.length + self.layout.shift(side) - self.templates.get(side, Template()).added_length
            for side in self.layout.sequences
        }

    def uncut_lengths(self, ids: Table) -> dict[str, np.ndarray]:
        """Return the places that each row would take in each sequence if it were not cut."""
        return {side: ids[side].lengths + self.length - limit for side, limit in self.limits().items()}

    def row_lengths(self, block: Block) -> dict[str, np.ndarray]:
        """Return the lengths that the report and `plan` show."""
        return self.uncut_lengths(self.tagged_ids(block))

    def is_overlong(self, ids: Table) -> np.ndarray:
        return np.maximum.reduce(list(self.uncut_lengths(ids).values())) > self.length

    def drops_overlong(self, split: Split) -> bool:
        return self.overlong == "drop" or (self.overlong == "drop_train" and split.name == "train")

    def drop_unusable(self, block: Block) -> Block:
        """Drop the rows that can make no example."""
        if self.drops_overlong(block.split):
            return block.drop(self.is_overlong(self.tagged_ids(block)), "too_long")
        return block

    def examples(self, block: Block) -> Table:
        """Return the ids that each row brings to a record. They are what is shuffled."""
        ids = self.tagged_ids(block)
        columns = {side: ids[side].cut(limit) for side, limit in self.limits().items()}
        return Table(columns | {CUT: self.is_overlong(ids)})

    @property
    def splits_rows(self) -> bool:
        """Whether a row may make several examples."""
        return self.overlong == "split"

    # From examples to records.

    def sequences(self, examples: Table) -> Sequences:
        """Put the special tokens around the ids, for each sequence of the layout."""
        return {
            side: Framed(self.templates.get(side, Template()).apply(examples[side])) for side in self.layout.sequences
        }

    def serving_sequences(self, ids: Mapping[str, Any]) -> Sequences:
        """Do what `examples` and `sequences` do, to ragged tensors of TensorFlow. A row's tag is its first id."""
        from transforms.serving import features as serving  # It imports TensorFlow, which workers do not have.

        limits = self.limits()
        return {
            side: Framed(serving.apply_template(ids[side][:, : limits[side]], self.templates[side])) for side in ids
        }

    def values(self, examples: Table) -> dict[str, np.ndarray]:
        return {name: examples[name] for name in self.value_features}

    def room_of(self, examples: Table) -> list[np.ndarray]:
        """Return the places that each example takes in each sequence of a packed record."""
        return list(self.uncut_lengths(examples).values())

    def features(self, *, row_ids: bool = False) -> dict[str, Feature]:
        features = self.layout.features(self.length, self.value_features)
        return features | ({ROW_IDS: self.packer.row_ids_feature()} if row_ids else {})

    def lay_out(self, examples: Table, *, seed: str | None) -> Columns:
        """Turn examples into records. Where the examples have `row_ids`, so do the records."""
        return self._records(examples, self.packer.packing(examples, self.room_of, seed))

    def records_of(self, examples: Table, *, seed: str | None) -> tuple[Columns, Counts, Table | None]:
        """Return what `lay_out` and `count` do, and the records' entries if the examples have origins."""
        packing, tally = self.packer.packing(examples, self.room_of, seed), self.tally(examples)
        records, entries = self._records(examples, packing), None
        if ORIGIN in examples.columns:
            entries = entries_of(self.packer.members(examples, packing), examples[ORIGIN], tally)
        return records, self.count(examples, records, tally), entries

    def _records(self, examples: Table, packing: Packing | None) -> Columns:
        sequences, values = self.packer.cut(self.sequences(examples)), self.values(examples)
        records = self.layout.records(sequences, values, packing, special_ids=self.special_ids, length=self.length)
        if ROW_IDS not in examples.columns:
            return records
        return {**records, ROW_IDS: self.packer.row_ids(examples[ROW_IDS].astype(np.int64), examples, packing)}

    def row_bytes(self, split: Split) -> int:
        """Estimate what a row takes in a shard. This sets the number of shards, so it must never change."""
        if self.layout.is_packed or not self.layout.pads:
            return _UNPADDED_ROW_BYTES
        return sum(each.estimated_bytes for each in self.features().values())

    def example_size(self) -> int:
        """Return the most values that an example has in one feature, or 1 for whole rows, which have no most."""
        return 1 if self.layout.whole_rows else max(feature.size for feature in self.features().values())

    def chunks(
        self, tables: Iterator[Table], *, split: Split, first_shard: int, borders: Sequence[int]
    ) -> Iterator[ShardChunk]:
        """Cut sorted examples into shards, and each shard into the chunks that are laid out together."""
        rows = rows_in_chunk(self.example_size())
        if self.layout.whole_rows:  # They may be short lines or whole books.
            rows = max(1, _WHOLE_ROWS_CHUNK_BYTES // (split.text_bytes // split.rows + 16))
        return self.packer.chunks(
            tables, rows=rows, room_of=self.room_of, split=split, first_shard=first_shard, borders=borders
        )

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        """Return the ids of each side that count as its tokens."""
        return {side: examples[side] for side in self.special_ids}

    def tally(self, examples: Table) -> Table:
        """Return what each example adds to the counts. A row counts once, however many pieces or copies it has."""
        none = np.zeros(len(examples), bool)
        first_piece, first_copy = (examples.columns.get(name, none) == 0 for name in (PIECE, COPY))
        columns = {ROWS: first_piece & first_copy} if examples.columns.keys() & {PIECE, COPY} else {}
        columns |= {REPEATS: first_piece & ~first_copy} if COPY in examples.columns else {}
        columns[CUT] = examples.columns.get(CUT, none) * first_copy
        for side, ids in self.counted_ids(examples).items():
            unknown = self.special_ids[side].unknown
            columns[f"tokens/{side}"] = ids.lengths
            columns[f"unknown/{side}"] = none if unknown is None else ids.count_rare(unknown)
        return Table(columns)

    def count(self, examples: Table, records: Columns, tally: Table | None = None) -> Counts:
        """Count examples and the records that they became."""
        tally = self.tally(examples) if tally is None else tally
        counts = replace(counts_of(tally), records=record_count(records))
        if CORPUS in examples.columns:
            for name, mask in (("examples", tally[ROWS]), ("repeats", tally[REPEATS])):
                for corpus, count in enumerate(np.bincount(examples[CORPUS][mask]).tolist()):
                    counts.corpora.setdefault(str(corpus), {})[name] = count
        for side, names in self.layout.sequences.items() if not self.layout.whole_rows else ():
            feature: Any = records[names.ids]
            counts.filled[self.layout.title(side)] = int(feature.rows.cut(self.length).lengths.sum())
        return counts
