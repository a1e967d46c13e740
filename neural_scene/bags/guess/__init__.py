"""Look at the start of a bag, and work out the settings that the user left open."""
