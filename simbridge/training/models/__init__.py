"""The five trainable models.

A `*_trainer` module fits one shipped model to a dataset and returns it ready for export. The modules that
it imports hold the mathematics:

    adaptive_trainer         adaptive_regression
    evidence_trainer         takagi_sugeno_network, dempster_shafer
    fatigue_dbn_trainer      fatigue_network
    ffnn_trainer             feed_forward_network, with ffnn_indicator_tuning for its inputs
    propensity_dbn_trainer   propensity_network
"""
