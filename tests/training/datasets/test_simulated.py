from simbridge.training.datasets.simulated import create_evaluation_drives, create_training_drives


def test_training_and_evaluation_seeds_are_disjoint():
    assert create_training_drives(2000, 99_999)[-1].seed < create_evaluation_drives(1, "clean", 0)[0].seed
