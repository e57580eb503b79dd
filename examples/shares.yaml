task: lm
tokenizer: byte
concatenate: true
sequence_length: 32
corpora:
  - name: english
    input: beam_pipeline/sample/train.en
    share: 60
  - name: czech
    input: beam_pipeline/sample/train.cs
    share: 20
  - name: articles
    input: examples/data/articles.jsonl
    share: 20
