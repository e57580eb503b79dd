"""The stages in a user's own pipeline, with WriteDataset at their end."""

import apache_beam as beam
import pytest

import beam_pipeline
from beam_pipeline import InputError, WriteDataset, cleaning_for, open_dataset
from tests.helpers import SAMPLE, Built, tree_of, write_lines
from tests.tasks import PAIRS
from transforms import Block, Filter, Normalize, Pack, ReadParallelText, Tokenize, Translation, load_tokenizer

VOCABULARIES = {"source": f"{SAMPLE}/vocab.en", "target": f"{SAMPLE}/vocab.cs"}
TOKENIZERS = {side: load_tokenizer(path, lowercase=True) for side, path in VOCABULARIES.items()}
CLEANING = {"normalize": "nfkc", "lowercase": True, "max_length_ratio": 3, "drop_untranslated": True}
RECORDS = {"sequence_length": 48, "pack": True, "layout": "seqio", "end_source": True, "overlong": "truncate"}


def test_the_stages_give_the_shards_and_rejects_of_a_build_and_a_dataset_that_opens(tmp_path):
    source, target = (str(write_lines(tmp_path / f"{side}.txt", [pair[side] for pair in PAIRS])) for side in (0, 1))
    task = Translation(TOKENIZERS, **RECORDS)
    cleaning = cleaning_for(task, **CLEANING)
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | ReadParallelText(source, target) | Normalize(cleaning.normalizer)
        packed = rows | Tokenize(TOKENIZERS) | Filter(cleaning.rules) | Pack(task, seed=3, num_shards=2)
        _ = packed | WriteDataset(tmp_path / "own")
    files = {"source": source, "target": target, "output": tmp_path / "built"}
    files |= {f"{side}_vocab": path for side, path in VOCABULARIES.items()}
    beam_pipeline.build(**files, **CLEANING, **RECORDS, seed=3, num_shards=2, no_serving_graph=True)

    own, built = Built(tmp_path / "own"), Built(tmp_path / "built")
    # Only a build lists its inputs, and so has origins.
    assert list(tree_of(own.folder)) == [path for path in tree_of(built.folder) if not path.startswith("origins/")]
    assert [each | {"input": 0} for each in own.rejects()] == built.rejects() and len(own.counts()["dropped"]) == 3
    splits = built.manifest["splits"]
    for shard in splits["train"]["files"]:
        del shard["origins"]
    assert own.manifest["splits"] == splits
    for key in ("features", "tokenizers"):
        assert own.manifest[key] == built.manifest[key]
    unknown_to_the_stages = {"max_length_ratio": 3, "drop_untranslated": True}
    assert own.manifest["settings"] | unknown_to_the_stages == built.manifest["settings"]
    beam_pipeline.verify(own.folder)
    assert str(next(open_dataset(own.folder).numpy())) == str(next(open_dataset(built.folder).numpy()))

    with pytest.raises(InputError, match="Use another folder, or pass overwrite=True"):
        _ = packed | "Again" >> WriteDataset(own.folder)
    with pytest.raises(InputError, match="dedup is not for a WriteDataset after Pack"):
        _ = packed | "Other" >> WriteDataset(tmp_path / "other", dedup="exact")


def test_blocks_that_each_claim_to_be_the_whole_split_are_refused(tmp_path):
    blocks = [Block.of(source=[text], target=[text]) for text in ("a", "b")]
    with pytest.raises(InputError, match="Make the blocks with ToBlocks"), beam.Pipeline("FnApiRunner") as pipeline:
        packed = pipeline | beam.Create(blocks) | Tokenize(TOKENIZERS) | Pack(Translation(TOKENIZERS))
        _ = packed | WriteDataset(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bare_shards_are_refused_with_the_way_out(tmp_path):
    write_lines(tmp_path / "train/part-00000.tfrecord", [])
    with pytest.raises(InputError, match=r"put beam_pipeline\.WriteDataset in its place"):
        open_dataset(tmp_path)


def test_cleaning_that_needs_the_whole_corpus_is_not_for_the_single_stages():
    with pytest.raises(InputError, match="dedup is not for Normalize or Filter"):
        cleaning_for(Translation(TOKENIZERS), dedup="exact")
