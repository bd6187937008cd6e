"""An application's own code for speech."""
