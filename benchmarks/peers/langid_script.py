#!/usr/bin/env python3
"""Count the lines in another language with py3langid: langid_script.py FILE LANGUAGE [FILE LANGUAGE ...]"""

import sys

from py3langid import langid


def main(*arguments):
    identifier = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)
    for path, language in zip(arguments[::2], arguments[1::2]):
        with open(path, encoding="utf-8") as lines:
            print(path, sum(identifier.classify(line.rstrip("\n"))[0] != language for line in lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
