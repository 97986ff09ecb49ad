"""A package, so that Hydra finds these recipes."""
