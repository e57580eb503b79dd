import subprocess
import sys
from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

import transforms
from tests.helpers import PROJECT, SAMPLE, SAMPLE_VOCABULARIES, lines_of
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


def test_every_exported_name_exists():
    assert all(getattr(transforms, name).__name__ == name for name in transforms.__all__)


def test_workers_import_neither_the_job_nor_tensorflow():
    modules = [
        ".".join(path.relative_to(PROJECT).with_suffix("").parts) for path in PROJECT.glob("transforms/**/[a-z]*.py")
    ]
    modules = [name for name in modules if not name.startswith("transforms.serving.")]  # Only the export uses these.
    code = f"import sys, {', '.join(modules)}; print({{'beam_pipeline', 'tensorflow', 'keras'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT, text=True).strip() == "set()"
