import sentencepiece

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, lines_of, replacing
from transforms.tokenizers import sentencepiece_proto as schema

PAIRS = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]
UNIGRAM = [*PAIRS, "--tokenizer=unigram", "--vocab_size=200", "--source_tag=<2cs>", "--no_shuffle"]


def test_the_model_is_a_unigram_model_that_the_library_loads(every_command):
    built, _, _, (inputs, _) = every_command(*UNIGRAM)
    model = (built.folder / "tokenizers/source.model").read_bytes()
    assert schema.parse_model(model).trainer_spec.model_type == schema.UNIGRAM
    library = sentencepiece.SentencePieceProcessor(model_proto=model)
    ours = [[each for each in row[1:] if each] for row in inputs["encoder_inputs"].tolist()]
    assert ours == library.encode(lines_of(SAMPLE / "train.en")[:99])


def test_it_is_learned_alike_each_time_and_kept_by_a_rebuild_and_an_append(build):
    built = build(*UNIGRAM)
    assert build(*UNIGRAM).hashes() == build(f"--config={built.folder}/manifest.json").hashes() == built.hashes()
    vocabulary, rows = open_dataset(built.folder).vocabulary(), built.counts()["examples"]
    more = replacing(UNIGRAM, f"--source={SAMPLE}/valid.en", f"--target={SAMPLE}/valid.cs")
    assert build(*more, "--append", output=built.folder).counts()["examples"] > rows
    assert open_dataset(built.folder).vocabulary() == vocabulary


def test_a_byte_pair_model_is_refused_under_that_name(build, refused):
    model = build(*PAIRS, "--vocab_size=400").folder / "tokenizers/source.model"
    assert "is no unigram model" in refused(*PAIRS, "--tokenizer=unigram", f"--vocab={model}")
