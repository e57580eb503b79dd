"""A glob means on every store what it means to Python's `glob` on a disk."""

import glob
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import write_lines
from tests.transforms.storage.places import REMOTE_STORES, on_stores
from transforms import storage
from transforms.core.errors import InputError
from transforms.storage.globs import select_matches

FOLDERS = ["", "a/", "a/b/", "a/b/a/", "a/.h/", ".h/", "[a]/", "[a]/b/", "b c/"]
NAMES = [folder + name for folder in FOLDERS for name in ("x.en", "y.cs", ".x.en", "[x].en", "ž.en")]
FOLDER_PARTS = ["**", "**", "*", "a", "b", "?", ".*", ".h", "[ab]", "[!a]*", "a**", "[.]h", "b c"]
FILE_PARTS = ["**", "*", "*.en", "**.en", "?.en", ".*", "[x-y].*", "[[]x].en", "x.en", "[", "X.*"]
patterns = st.builds(
    lambda folders, name: "/".join([*folders, name]),
    st.lists(st.sampled_from(FOLDER_PARTS), max_size=3),
    st.sampled_from(FILE_PARTS),
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("globs")
    for name in NAMES:
        write_lines(folder / name, ["x"])
    return folder


def names_of(files, root):
    return [file.path.removeprefix(f"{root}/") for file in files]


@settings(max_examples=400)
@given(patterns)
def test_a_listing_and_the_disk_match_as_pythons_glob_does(root, pattern):
    found = glob.glob(pattern, root_dir=root, recursive=True)
    expected = sorted({name for name in found if os.path.isfile(f"{root}/{name}")})
    listed = select_matches(f"{root}/{pattern}", storage.list_tree(str(root)).values())
    assert sorted(names_of(listed, root)) == expected
    assert names_of(storage.match(f"{root}/{pattern}"), root) == expected


@on_stores(*REMOTE_STORES)
def test_a_store_matches_what_the_disk_does(root, place):
    place.upload(root)
    assert names_of(storage.match(f"{place.url}/a/**/x.en"), place.url) == ["a/b/a/x.en", "a/b/x.en", "a/x.en"]
    assert names_of(storage.match(f"{place.url}/[a]/*.cs"), place.url) == ["[a]/y.cs"]
    for folder in ("", "**/", "*/", ".*/", "[a]/", "[a]/**/", "[ab]/", "b c/", "absent/"):
        for name in [*FILE_PARTS, "[x].en"]:
            on_store = names_of(storage.match(f"{place.url}/{folder}{name}"), place.url)
            assert on_store == names_of(storage.match(f"{root}/{folder}{name}"), root), folder + name


@on_stores("s3", "gs", "azfs")
def test_a_wildcard_in_a_buckets_name_is_refused(place):
    with pytest.raises(InputError, match="wildcard in the name of its bucket"):
        storage.match(place.url.replace("/data/", "/da*/"))
