"""What CSJ runs on the device."""
