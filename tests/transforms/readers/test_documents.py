from beam_pipeline import open_dataset


def test_an_empty_document_is_listed(build, tmp_path):
    for name, text in (("a.txt", "one\ntwo"), ("b.txt", "")):
        (tmp_path / name).write_text(text)
    built = build("--task=lm", "--format=document", f"--input={tmp_path}/*.txt")
    assert (built.counts()["read"], built.counts()["dropped"]) == (2, {"empty": 1})


def test_one_encoded_sample_has_targets_of_its_own(build, tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo")
    data = open_dataset(build("--task=lm", "--format=document", f"--input={tmp_path}/a.txt").folder)
    inputs, targets = data.encode(["one"])
    before = inputs.tolist()
    targets[:] = -100
    assert inputs.tolist() == before
