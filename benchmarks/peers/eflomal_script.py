"""Score pairs with eflomal, higher is better: eflomal_script.py SOURCE TARGET OUT [fastest].

It gets lower-case words cut to four letters, which helps it on a small corpus. `fastest` gives it one sampler of its
three, and one round of each model but the last, which gets four.
"""

import re
import sys
import tempfile
from pathlib import Path

import eflomal
import numpy as np


def words(path):
    with open(path, encoding="utf-8", newline="\n") as lines:
        return [" ".join(re.findall(r"\w+|\S", line)) for line in lines]


source, target, out, *fastest = sys.argv[1:]
options = {"n_samplers": 1, "n_iterations": (1, 1, 4)} if fastest else {}
with tempfile.TemporaryDirectory() as folder:
    forward, backward = str(Path(folder, "forward")), str(Path(folder, "backward"))
    aligner = eflomal.Aligner(source_prefix_len=4, target_prefix_len=4, **options)
    aligner.align(words(source), words(target), scores_filename_fwd=forward, scores_filename_rev=backward)
    np.savetxt(out, -np.loadtxt(forward) - np.loadtxt(backward))
