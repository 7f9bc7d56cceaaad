"""Files and other things, followed through the actions on them."""
