"""The encoder that users take away, and the measures that all tasks share."""
