"""Road geometry, generated or imported from OpenDRIVE, represented as a sampled corridor."""
