"""Layer 2: reading and writing files, on the host, with no JAX."""
