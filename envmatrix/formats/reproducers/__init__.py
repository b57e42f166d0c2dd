"""A fragment as a script. It defines `step`, and prints the time of one when it is run."""
