"""Alert rules and their arbitration."""
