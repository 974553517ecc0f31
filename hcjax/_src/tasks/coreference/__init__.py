"""Which mentions of a document are of one thing."""
