"""`csj doctor`: whether this machine or cluster is ready, and how quick it is."""
