"""The field flags of an append."""

from types import SimpleNamespace

import pytest

from beam_pipeline.inputs.appended_fields import check_field_flags
from beam_pipeline.inputs.files import find_inputs
from tests.transforms.readers.reading import read, saved, settings_of
from transforms.core.errors import InputError


def check(tmp_path, header, source, target):
    first = read(input=saved(tmp_path, "a.csv", "english,german\nYes.,Ja.\n"))
    path = saved(tmp_path, "b.csv", f"{header}\nNein.,No.\n")
    settings = settings_of(input=path, source_field=source, target_field=target)
    check_field_flags(
        settings, find_inputs(settings), SimpleNamespace(settings={"header": "auto"}, readings=first.entries)
    )
    return read(input=path, earlier=first.entries).pairs()


def test_flags_are_accepted_if_a_rebuild_without_them_reads_the_same(tmp_path):
    assert check(tmp_path, "de,en", "en", "de") == [("No.", "Nein.")]


@pytest.mark.parametrize("fields", [("de,en", "de", "en"), ("theirs,ours", "ours", "theirs")])
def test_flags_that_a_rebuild_would_not_follow_are_refused(tmp_path, fields):
    with pytest.raises(InputError, match=r"'english' for the source, 'german' for the target.*with no field flags"):
        check(tmp_path, *fields)
