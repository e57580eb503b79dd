output: output/languages
tokenizer: sentencepiece
shared_vocab: true
vocab_size: 800
byte_fallback: true
spare_tags: 8
mix_on_read: true
row_ids: true
corpora:
  - name: en-cs
    source: beam_pipeline/sample/train.en
    target: beam_pipeline/sample/train.cs
    valid_source: beam_pipeline/sample/valid.en
    valid_target: beam_pipeline/sample/valid.cs
    test_source: beam_pipeline/sample/test.en
    test_target: beam_pipeline/sample/test.cs
    tag: <2cs>
    reverse: {name: cs-en, tag: <2en>}
