"""Kernels that give the ids of SentencePiece and of Hugging Face's tokenizers.

`cache` cuts rows into spans and answers most of them. The others go through a normalizer, a pre-tokenizer and a
model. Between these steps the spans lie side by side, and span `n` is `values[borders[n]:borders[n + 1]]`.
"""
