"""Action classification: fine-tuning, and linear probes."""
