"""Which rows a removal is about, in the dataset and in its earlier versions."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from beam_pipeline.dataset.origins import inputs_named, no_such_input, without_origins
from beam_pipeline.findings import report
from beam_pipeline.job.removal.rewriting import RunTasks, stored_shard
from beam_pipeline.publishing.manifest import InputEntry, Manifest, Removal
from beam_pipeline.publishing.task_class import layout_of, task_class
from beam_pipeline.publishing.tokenizers import stored_tokenizers
from beam_pipeline.publishing.versions import Places, Version, current_statistics, path_of
from transforms import storage
from transforms.cleaning.removed import search_form
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.origins import ALL_LINES, LAST_LINE, UNKNOWN, Ranges
from transforms.core.row_type import Kind
from transforms.core.text_marks import TextMark
from transforms.joins.captions import CAPTIONS
from transforms.kernels.text_marks import ANCHOR_BYTES
from transforms.readers.text.streams import read_utf8
from transforms.removal.search import Hits, SideSearch, holds_text, rows_of, search_lines, search_shard, strings_in

KeptVersions = Sequence[tuple[Version, Places]]


@dataclass(frozen=True)
class Selection:
    origins: Ranges  # in the current version
    whole: bool = False
    mark: TextMark | None = None
    holders: set[int] = field(default_factory=set)  # the kept versions that have such rows beyond the current ones
    removals: list[Removal] = field(default_factory=list)  # of the inputs that only those versions have
    is_quoted: bool = False  # whether the report or the manifest has the text


def removals_of(manifest: Manifest, origins: Ranges, *, whole: bool, mark: TextMark | None = None) -> list[Removal]:
    """Describe rows by the content of their files, as it was when the dataset last took rows from them."""
    latest = {entry.key: entry for entry in manifest.inputs}
    lines = defaultdict(list)
    for number, own in origins.by_input().items():
        lines[manifest.inputs[number].key].append(own)
    return [
        Removal(files=latest[key].files, lines=None if whole else str(Ranges.union(each)), text=mark)
        for key, each in lines.items()
    ]


def by_lines(
    folder: str, manifest: Manifest, kept: KeptVersions, run_tasks: RunTasks, *, named: Mapping[str, Ranges]
) -> Selection:
    """Select lines of the inputs that have these names. An input that was rolled back is in a kept version."""
    whole = all(lines is ALL_LINES for lines in named.values())
    parts, holders, removals = [], set(), []
    for name, lines in named.items():
        if numbers := inputs_named(manifest, name):
            _require_origins(folder, manifest, [manifest.inputs[number] for number in numbers])
            parts.append(Ranges.of_inputs({n: lines for n in numbers if not manifest.inputs[n].removed}))
            continue
        found = {version: numbers for version, _ in kept if (numbers := inputs_named(version.manifest, name))}
        if not found and not any(
            name == path or path.endswith(f"/{name}") for each in manifest.removals for path in each.paths
        ):
            raise no_such_input(folder, manifest, name)
        for version, numbers in found.items():
            holders.add(version.manifest.version)
            removals += removals_of(version.manifest, Ranges.of_inputs(dict.fromkeys(numbers, lines)), whole=whole)
    return Selection(Ranges.union(parts), whole, holders=holders, removals=removals)


def _require_origins(folder: str, manifest: Manifest, entries: Sequence[InputEntry]) -> None:
    for entry in entries:
        if manifest.lacks_origins(entry) and entry.rows != 0:
            raise InputError(without_origins(folder, f"The rows of {entry.paths[0]} have"))
        if entry.split == CAPTIONS:
            raise InputError(
                f"{entry.paths[0]} holds captions, and a row's origin is its embedding. Name the file of embeddings, "
                "or give a caption as --text."
            )


def listed_lines(path: str) -> dict[str, Ranges]:
    """Read a list of `file:line`, one on each line. What `trace` prints behind each is left out."""
    if storage.info(storage.absolute(path)) is None:
        raise InputError(
            f"--rows names {path}, which does not exist. Give a file with a row on each line, as train.en:17."
        )
    lines = defaultdict(list)
    for number, row in enumerate(
        b"".join(read_utf8(storage.absolute(path), None)).decode(errors="surrogateescape").splitlines(), 1
    ):
        name, _, line = (part.strip() for part in re.sub(r"(:\d+)  .*", r"\1", row.strip().strip('"')).rpartition(":"))
        if row.strip() and not (name and line.isdecimal() and 0 < int(line) <= LAST_LINE):
            raise InputError(
                f"{path}, line {number:,}: {row!r:.80} is no row. Write each as FILE:LINE, such as train.en:17."
            )
        if name:
            lines[name].append(int(line))
    if not lines:
        raise InputError(f"{path} lists no row. Write each on a line of its own, such as train.en:17.")
    return {name: Ranges.of(each) for name, each in lines.items()}


def check_text(text: str) -> None:
    if len(search_form(text)) < ANCHOR_BYTES:
        raise InputError(f"--text={text!r} is so short that it would stand in rows by chance. Give more of it.")


def _searches(folder: str, manifest: Manifest, text: str) -> dict[str, SideSearch]:
    tokenizers = stored_tokenizers(folder, manifest) if layout_of(manifest.settings).writes_ids else {}
    return {side: SideSearch(text, each, manifest.tokenizers[side].special_ids()) for side, each in tokenizers.items()}


def warn_if_illegible(folder: str, manifest: Manifest, text: str) -> None:
    if (sides := _searches(folder, manifest, text)) and not any(each.spelled for each in sides.values()):
        message = (
            "The vocabulary makes mostly unknown tokens of this text, so the shards do not hold it, and its rows "
            "cannot be found there. To take out the rest of those rows, find their lines in the input, and use --rows."
        )
        report([Finding.warning("unknown_text", message)])


def search_tasks(
    folder: str, manifest: Manifest, text: str, places: Places | None = None
) -> Iterator[tuple[str, Callable[[], Hits]]]:
    """Yield the path of each file that may hold text, and the task that searches it."""
    sides = _searches(folder, manifest, text)
    has_pieces = manifest.settings["overlong"] == "split" or task_class(manifest.settings).fields.has(Kind.LINE)
    for shard in manifest.shards():
        stored = stored_shard(folder, manifest, shard, places)
        yield shard.path, partial(search_shard, stored, text, sides, has_pieces=has_pieces)
    for file in (*manifest.rejects, *manifest.texts):
        yield file.path, partial(search_lines, path_of(folder, file, places), text)


def by_text(folder: str, manifest: Manifest, kept: KeptVersions, run_tasks: RunTasks, *, text: str) -> Selection:
    """Search the dataset, and the files that only its kept versions have."""
    warn_if_illegible(folder, manifest, text)
    tasks = dict(search_tasks(folder, manifest, text))
    own = list(tasks)
    for version, places in kept:
        tasks = dict(search_tasks(folder, version.manifest, text, places)) | tasks
    hits = dict(zip(tasks, run_tasks(list(tasks.values())), strict=True))
    origins = rows_of(hits[path] for path in own)
    if origins.has(UNKNOWN):
        raise InputError(f"Nothing was removed. {without_origins(folder, 'Some rows that hold the text have')}")
    holders = {
        version.manifest.version
        for version, places in kept
        if len(rows_of(hits[path] for path in places if path in hits))
        or _quotes(version.content, version.statistics, text)
    }
    is_quoted = _quotes(manifest.to_bytes(), current_statistics(folder), text)
    return Selection(origins, mark=TextMark.of(search_form(text)), holders=holders, is_quoted=is_quoted)


def _quotes(manifest: bytes, statistics: bytes, text: str) -> bool:
    """Look where a manifest or the statistics may quote rows."""
    stored, samples = json.loads(manifest), json.loads(statistics or b"{}")
    unknown = [word for name, each in samples.get("counts", {}).items() if name.startswith("unknown/") for word in each]
    words = {word for word in map(search_form, unknown) if len(word) >= ANCHOR_BYTES}
    said = [each["message"] for key in ("findings", "skipped") for each in stored.get(key, ())]
    shown = [[row["sides"] for row in samples.get("rows", ())], [each["near"] for each in samples.get("scores", ())]]
    wanted = search_form(text)
    return any(word in wanted or wanted in word for word in words) or any(holds_text(strings_in([said, shown]), text))
