"""numba support: compilation decorators, typed state records and random streams."""
