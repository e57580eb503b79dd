# A clean corpus, a crawl and back-translations, each with its own rules. docs/recipes/cleaning.md explains it.
#   python -m examples.simulate_crawl output/corpora
#   python -m beam_pipeline.main --config=examples/three_corpora.yaml
source_field: en
target_field: cs
dedup: exact
corpora:
  - name: clean
    input: output/corpora/clean.tsv
    valid_fraction: 0.1
  - name: crawl
    input: output/corpora/crawl.tsv
    repair: true
    clean: all
    drop_misaligned: true
    filter: examples/own_rules.py:not_from_a_shop
    dedup: source
  - name: back
    input: output/corpora/back.tsv
    tag: <bt>
    score_field: logprob
    min_score: -1
vocab_size: 1000
sequence_length: 128
output: output/three_corpora
