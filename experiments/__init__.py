"""Flag files, and the scripts behind the figures of the manual."""
