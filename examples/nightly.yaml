output: output/nightly
append: true
lowercase: true
vocab_size: 600
shared_vocab: true
dedup: exact
max_dropped: 0.2
corpora:
  - name: into-czech
    source: beam_pipeline/sample/train.en
    target: beam_pipeline/sample/train.cs
    tag: <2cs>
  - name: into-english
    source: beam_pipeline/sample/test.cs
    target: beam_pipeline/sample/test.en
    tag: <2en>
    weight: 3
