"""Pictures of puzzles, and of what LCCD finds in them."""
