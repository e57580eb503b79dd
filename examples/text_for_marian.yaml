# Cleaned, shuffled text for Marian, fairseq or Sockeye, which tokenize by themselves:
#   python -m beam_pipeline.main --config=examples/text_for_marian.yaml
# It writes train/part-00000.source and .target, and the same in valid/. No vocabulary is learned.
source: beam_pipeline/sample/train.en
target: beam_pipeline/sample/train.cs
normalize: nfc
fold_spaces: true
clean: all
dedup: exact
max_length_ratio: 2
length_unit: word
valid_fraction: 0.05
decontaminate: true
source_tag: ">>ces<<"
output_format: text
num_shards: 1
output: output/marian
