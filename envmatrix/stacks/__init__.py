"""From what users write (names, matrices, requirements) to stacks. Works offline."""
