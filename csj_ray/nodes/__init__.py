"""What a kind of node is, and what its code can call on."""
