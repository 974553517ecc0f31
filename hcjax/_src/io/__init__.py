"""Files, and the formats and features that several tasks share."""
