def test_card_lists_each_input_with_its_window_and_unit(cli):
    _, stdout, _ = cli("model", "show", "adaptive")
    assert any("lateral_offset_m.sd over 60 s" in line and "| m " in line for line in stdout.splitlines())
