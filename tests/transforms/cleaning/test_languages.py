"""Our identifier against py3langid itself, called as the first release called it."""

import unicodedata

import numpy as np
import pytest
from py3langid import langid

from tests.helpers import SAMPLE, THOROUGH, lines_of, needs_data, ntrex_lines
from transforms.cleaning.languages import identifier

ODD_ROWS = ["", " ", "1", "?!", "ŽLUTÝ KŮŇ BĚŽÍ", unicodedata.normalize("NFD", "žlutý kůň"), "a" * 1000, "Добар дан"]


@pytest.fixture(scope="module")
def library():
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)


def assert_same_verdicts(library, rows):
    ranks = [dict(library.rank(row)) for row in rows]
    best = [library.classify(row)[0] for row in rows]
    for language in ("en", "cs", "sk", "sr", "zh"):  # Serbian has a class for each of its scripts.
        theirs = np.array([rank[language] for rank in ranks])
        np.testing.assert_allclose(identifier().probabilities(rows, language), theirs, rtol=2e-3, atol=1e-12)
        ruled_out = (np.array(best) != language) & (theirs < 0.001)
        np.testing.assert_array_equal(identifier().is_less_likely(rows, language, 0.001), ruled_out)


def test_odd_rows_and_single_words_get_the_librarys_verdict(library):
    assert_same_verdicts(library, ODD_ROWS + " ".join(lines_of(SAMPLE / "train.cs")[:40]).split())


@needs_data
def test_every_script_gets_the_librarys_verdict(library):
    assert_same_verdicts(library, ntrex_lines()[:: 1 if THOROUGH else 40])


def test_a_row_on_the_threshold_is_decided_by_the_library(library):
    for row in lines_of(SAMPLE / "train.cs")[:20]:
        exact = dict(library.rank(row))["sk"]
        assert not identifier().is_less_likely([row], "sk", exact)[0]
        assert identifier().is_less_likely([row], "sk", exact * (1 + 1e-9))[0]
