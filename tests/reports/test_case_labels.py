from simbridge.reports.case_labels import shorten_case_names


def test_labels_omit_shared_components():
    cases = [f"night[driver.kss={kss}, road.file=a, b.xodr]" for kss in (3.5, 8)]
    assert list(shorten_case_names(cases).values()) == ["kss 3.5", "kss 8"]
    assert list(shorten_case_names([cases[0], "day"]).values()) == ["night, kss 3.5, file a, b.xodr", "day"]
    assert list(shorten_case_names(["x[a.k=1]", "x[b.k=1]"]).values()) == ["x[a.k=1]", "x[b.k=1]"]
