# English to and from Czech and German. The paths start from the folder in which the job runs.
tokenizer: sentencepiece
shared_vocab: true
vocab_size: 4000
spare_tags: 8
mix_on_read: true
corpora:
  - name: en-cs
    tag: <2cs>
    reverse: {name: cs-en, tag: <2en>}
    source: multi30k/train.en.gz
    target: multi30k/train.cs.gz
    valid_source: multi30k/val.en.gz
    valid_target: multi30k/val.cs.gz
    test_source: multi30k/test.en.gz
    test_target: multi30k/test.cs.gz
  - name: en-de
    tag: <2de>
    reverse: {name: de-en, tag: <2en>}
    source: multi30k/train.en.gz
    target: multi30k/train.de.gz
    valid_source: multi30k/val.en.gz
    valid_target: multi30k/val.de.gz
    test_source: multi30k/test.en.gz
    test_target: multi30k/test.de.gz
