"""The tokenizers, one in each file, behind the protocol in base.py."""
