"""Merging the hashes that several runs of --dedup have kept for one group."""

from collections.abc import Iterator

import numpy as np

from transforms import storage
from transforms.cleaning.duplicates import STATE
from transforms.core.hashing import KEY_SPACE
from transforms.core.table import Table
from transforms.shuffle.spill import KEY, Spiller, in_key_order
from transforms.writers.joining import Concatenation
from transforms.writers.staging import StagedFile

_READ_BYTES = STATE.itemsize << 17


class MergedState(Concatenation):
    """Holds the entries of all sources in key order. They are sorted through the temp folder, as they may be many."""

    def _fill(self, file: StagedFile, temp_folder: str) -> None:
        spiller = Spiller(temp_folder, np.array([0, KEY_SPACE]))
        spilled = [item for table in self._tables() for item in spiller.add(table)] + spiller.flush()
        refs = [ref for _, ref in spilled]
        for table in in_key_order(refs, 0, KEY_SPACE, temp_folder):
            entries = np.empty(len(table), STATE)
            for name, column in table.columns.items():
                entries[name] = column
            if (np.diff(table[KEY]) == 0).any():  # Equal keys come in no set order.
                entries = entries[np.lexsort((table["check"], table[KEY]))]
            file.write(entries.view(np.uint8).data)
        storage.delete(list({ref.path for ref in refs}))

    def _tables(self) -> Iterator[Table]:
        for source in self.sources:
            with storage.open_stream(source) as stream:
                while data := stream.read(_READ_BYTES):
                    entries = np.frombuffer(data, STATE)
                    yield Table({name: entries[name].copy() for name in STATE.names or ()})
