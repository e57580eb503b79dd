"""The files that a run adds to a dataset, while they wait to be published."""

from collections.abc import Mapping

from beam_pipeline.publishing.manifest import Manifest
from transforms import storage
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer


class NewFiles:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.staged: dict[str, str] = {}  # where each path of the dataset waits

    def _put(self, path: str, content: bytes) -> str:
        self.staged[path] = storage.unique_path(self.folder)
        storage.write(self.staged[path], content)
        return self.staged[path]

    def add_others(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        """Files under fixed names, which a later run may replace."""
        for path, content in files.items():
            self._put(path, content)
        manifest["other_files"] = sorted({*manifest["other_files"], *files})

    def add_tokenizers(self, manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> dict[str, StoredTokenizer]:
        """Returns where the workers find them meanwhile."""
        stored = {}
        for side, tokenizer in tokenizers.items():
            entry, fixed_name = manifest["tokenizers"][side], f"tokenizers/{side}{tokenizer.suffix}"
            waiting = self._put(entry["path"], tokenizer.model)
            stored[side] = StoredTokenizer(tokenizer.kind, waiting, entry["sha256"], tokenizer.lowercase)
            stored[side].offer(tokenizer)
            if entry["path"] != fixed_name:
                self.add_others(manifest, {fixed_name: tokenizer.model})
        return stored
