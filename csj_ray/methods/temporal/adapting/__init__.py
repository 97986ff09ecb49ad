"""The nodes of `adapt`."""
