"""`hcjax evaluate --report`: one HTML page that needs nothing else."""
