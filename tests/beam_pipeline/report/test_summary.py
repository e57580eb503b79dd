import pytest

from tests.helpers import SAMPLE


@pytest.mark.parametrize(
    ("flags", "is_shown"), [([], True), (["--layout=huggingface"], False), (["--layout=huggingface", "--pack"], True)]
)
def test_the_fill_is_shown_only_where_records_have_a_fixed_room(build, flags, is_shown):
    built = build("--task=lm", f"--source={SAMPLE}/train.en", "--tokenizer=byte", *flags)
    assert ("Fill of train" in built.out) == is_shown
