"""Long videos with a label for every frame."""
