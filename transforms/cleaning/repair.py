"""Mending HTML entities and mojibake with ftfy. It is slow, so it gets only the rows that show a sign of either."""

from functools import partial

import numpy as np

from transforms.cleaning.noise.mojibake import has_mojibake, has_torn_mojibake
from transforms.cleaning.noise.patterns import has_entity
from transforms.core.ragged import Ragged, with_rows

# ftfy would also change quotes, ligatures and other things that a writer may have meant.
_LEFT_ALONE = (
    *("remove_terminal_escapes", "fix_latin_ligatures", "fix_character_width", "uncurl_quotes", "fix_line_breaks"),
    "remove_control_chars",
)


def repaired(text: Ragged) -> Ragged:
    """Return the mended rows.

    >>> repaired(Ragged.of_text(["It&apos;s &amp;amp; “fine”", "DÄ›kujeme", "zvlášť"])).strings()
    ["It's & “fine”", 'Děkujeme', 'zvlášť']
    """
    if not len(damaged := np.flatnonzero(has_entity(text) | has_mojibake(text))):
        return text
    damaged = damaged[~has_torn_mojibake(text[damaged])]  # ftfy would make up a letter for the space.
    import ftfy  # It takes a tenth of a second, which every command would pay.

    config = ftfy.TextFixerConfig(unescape_html=True, normalization=None, explain=False)
    mend = partial(ftfy.fix_text, config=config._replace(**dict.fromkeys(_LEFT_ALONE, False)))  # type: ignore[arg-type]
    return with_rows(text, damaged, Ragged.of_text(map(mend, text[damaged].strings())))
