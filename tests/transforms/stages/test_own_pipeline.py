import subprocess
import sys
from dataclasses import replace

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that, equal_to

import transforms
from tests.helpers import PROJECT, SAMPLE, SAMPLE_VOCABULARIES, lines_of, tree_of, write_lines
from transforms import Pack, ReadParallelText, Tokenize, Translation, WriteShards, load_tokenizer


def tokenizers():
    return {
        side: load_tokenizer(f"{SAMPLE}/vocab.{suffix}", lowercase=True)
        for side, suffix in (("source", "en"), ("target", "cs"))
    }


def read():
    return ReadParallelText(f"{SAMPLE}/train.en", f"{SAMPLE}/train.cs")


def test_a_users_own_pipeline_writes_the_jobs_bytes(build, tmp_path):
    with beam.Pipeline("FnApiRunner") as pipeline:
        paths = (
            pipeline
            | read()
            | Tokenize(tokenizers())
            | Pack(Translation(tokenizers()))
            | WriteShards(str(tmp_path / "own"))
        )
        assert_that(paths, equal_to([f"{tmp_path}/own/train/part-00000.tfrecord"]))
    built = build(f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs", *SAMPLE_VOCABULARIES)
    assert [path.name for path in (tmp_path / "own").iterdir()] == ["train"]
    assert (tmp_path / "own/train/part-00000.tfrecord").read_bytes() == built.shards()[0].read_bytes()


def test_rows_that_a_users_stage_drops_reach_the_rejects(tmp_path):
    def drop_questions(block):
        return block.drop([row.endswith("?") for row in block.text["source"].strings()], "question")

    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | read() | beam.Map(drop_questions)
        _ = rows | Tokenize(tokenizers()) | Pack(Translation(tokenizers())) | WriteShards(str(tmp_path))
    rejects = lines_of(next(tmp_path.glob("rejects/*")))
    assert len(rejects) == sum(line.endswith("?") for line in lines_of(SAMPLE / "train.en")) > 0


def test_windows_out_of_order_fail_instead_of_making_a_wrong_shard(tmp_path):
    with pytest.raises(Exception, match="came apart"), beam.Pipeline("FnApiRunner") as pipeline:
        packed = pipeline | read() | Tokenize(tokenizers()) | Pack(Translation(tokenizers()))
        packed["records"] |= beam.Map(lambda records: replace(records, position=replace(records.position, number=1)))
        _ = packed | WriteShards(str(tmp_path))


def write_own(folder, rows, *, pack=None, **options):
    with beam.Pipeline("FnApiRunner") as pipeline:
        packed = rows(pipeline) | Tokenize(tokenizers()) | Pack(Translation(tokenizers()), **pack or {})
        _ = packed | WriteShards(str(folder), **options)
    return tree_of(folder)


@pytest.mark.parametrize("sizes", [(40, 40), (40, 25, 3)])
def test_flattened_readers_write_what_one_reader_of_all_their_files_writes(tmp_path, sizes):
    for number, size in enumerate(sizes):
        for language in ("en", "cs"):
            lines = lines_of(SAMPLE / f"train.{language}")[50 * number :][:size]
            write_lines(tmp_path / f"{number}.{language}", ["", *lines])

    def flattened(pipeline):
        readers = (ReadParallelText(f"{tmp_path}/{n}.en", f"{tmp_path}/{n}.cs") for n in range(len(sizes)))
        return [
            pipeline | f"Read{n}" >> reader | f"Own{n}" >> beam.Map(lambda block: block)
            for n, reader in enumerate(readers)
        ] | beam.Flatten()

    def joined(tree, folder):
        return b"".join(content for path, content in tree.items() if path.startswith(folder))

    several = write_own(tmp_path / "several", flattened, pack={"num_shards": 2})
    one = write_own(
        tmp_path / "one", lambda p: p | ReadParallelText(f"{tmp_path}/*.en", f"{tmp_path}/*.cs"), pack={"num_shards": 2}
    )
    assert joined(several, "train/") == joined(one, "train/") and joined(several, "rejects/") == joined(one, "rejects/")
    assert len(joined(one, "rejects/").splitlines()) == len(sizes)


@pytest.mark.parametrize("mask", [[True], [False] * 299, [True] * 301, True, [[True] * 300]])
def test_a_mask_that_does_not_fit_the_block_is_an_error(tmp_path, mask):
    with pytest.raises(ValueError, match="the block has 300 rows"):
        write_own(tmp_path, lambda pipeline: pipeline | read() | beam.Map(lambda block: block.drop(mask, "some")))


def test_rows_that_vanish_in_a_users_stage_are_an_error(tmp_path):
    with pytest.raises(ValueError, match="has 300 rows, but only 2 were written"):
        write_own(tmp_path, lambda pipeline: pipeline | read() | beam.Map(lambda block: block.select(np.arange(2))))
    assert not tree_of(tmp_path)


def test_the_shards_of_two_runs_never_mix(tmp_path):
    def rows(pipeline):
        return pipeline | read()

    three = write_own(tmp_path, rows, pack={"num_shards": 3})
    assert write_own(tmp_path, rows, pack={"num_shards": 3}) == three
    with pytest.raises(ValueError, match=r"part-00002.tfrecord. Nothing was changed"):
        write_own(tmp_path, rows, pack={"num_shards": 2})
    assert tree_of(tmp_path) == three
    for kept in ("train/notes.txt", "valid/part-00005.tfrecord"):
        write_lines(tmp_path / kept, ["kept"])
    after = write_own(tmp_path, rows, overwrite=True)
    assert list(after) == ["train/notes.txt", "train/part-00000.tfrecord", "valid/part-00005.tfrecord"]


def test_a_dataset_with_a_manifest_is_not_written_into(build, tmp_path):
    with pytest.raises(ValueError, match="holds a dataset with a manifest"):
        write_own(build().folder, lambda pipeline: pipeline | read())


def test_two_writers_share_a_folder_only_with_different_splits(tmp_path):
    def write(pipeline, label, split):
        rows = pipeline | f"Read{label}" >> ReadParallelText(f"{SAMPLE}/test.en", f"{SAMPLE}/test.cs", split=split)
        chain = Tokenize(tokenizers()) | Pack(Translation(tokenizers())) | WriteShards(str(tmp_path))
        return rows | label >> chain

    with beam.Pipeline("FnApiRunner") as pipeline:
        write(pipeline, "A", "train")
        write(pipeline, "B", "valid")
    assert list(tree_of(tmp_path)) == ["train/part-00000.tfrecord", "valid/part-00000.tfrecord"]
    with pytest.raises(ValueError, match="would both write valid"):
        write(pipeline, "C", "valid")


def test_a_wrong_element_type_is_an_error_when_the_graph_is_built():
    with pytest.raises(beam.typehints.TypeCheckError, match="Block"):
        _ = beam.Pipeline("FnApiRunner") | beam.Create(["a line"]) | Tokenize(tokenizers())


def test_every_exported_name_exists():
    assert all(getattr(transforms, name).__name__ == name for name in transforms.__all__)


def test_workers_import_neither_the_job_nor_tensorflow():
    modules = [
        ".".join(path.relative_to(PROJECT).with_suffix("").parts) for path in PROJECT.glob("transforms/**/[a-z]*.py")
    ]
    modules = [name for name in modules if not name.startswith("transforms.serving.")]  # Only the export uses these.
    code = f"import sys, {', '.join(modules)}; print({{'beam_pipeline', 'tensorflow', 'keras'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT, text=True).strip() == "set()"
