"""The jobs behind the commands. Each returns a value and prints nothing."""
