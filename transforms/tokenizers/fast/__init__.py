"""The fast path: SentencePiece models and tokenizer.json files, encoded by our kernels with their libraries' ids."""
