"""The closed-loop simulation: the step kernel, batches, recorded sessions and the backend interface."""
