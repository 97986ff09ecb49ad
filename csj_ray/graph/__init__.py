"""A recipe as a graph: its nodes, their keys, and what runs next. It knows no kind by name."""
