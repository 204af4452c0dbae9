"""From sensor positions to tract variables, in mm."""
