"""Align pretrained word vectors with a vocabulary, with the flags of OpenNMT-py's embeddings_to_torch.py."""

import re
from collections.abc import Sequence

from beam_pipeline.running.options import beam_options, quiet_libraries
from beam_pipeline.settings.parser import Parser
from beam_pipeline.settings.vectors import VectorSettings

_SINGLE_DASH = re.compile(r"^-(?=[a-z][\w-]+(=|$))")  # OpenNMT starts its long flags with one dash.


def run(arguments: Sequence[str]) -> int:
    parser = Parser("vectors", f"{__doc__}\nEach flag takes one dash or two.")
    parser.add_fields(VectorSettings)
    given, others = parser.parse([_SINGLE_DASH.sub("--", argument) for argument in arguments])
    quiet_libraries(verbose=False)
    options = beam_options(others, our_flags=parser.names)
    settings = VectorSettings(**given)

    from beam_pipeline.vectors.alignment import align_vectors  # This comes late so that --help is quick.

    align_vectors(settings, options)
    return 0
