"""A small English-Czech corpus, written by a language model, with vocabularies learned from it."""

from pathlib import Path

FOLDER = Path(__file__).parent
