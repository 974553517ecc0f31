"""The training loop: batches, sparse updates, devices, hosts and checkpoints."""
