"""2D drawing: the dashboard, overlays, dialogs and the operator's panel."""
