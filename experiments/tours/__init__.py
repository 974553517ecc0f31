"""Tours of cities as a user's own task: it needs only the public names of hcjax."""
