"""What each instrument says, and whether to believe it."""
