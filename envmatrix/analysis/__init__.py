"""Numbers in, verdicts out. Pure, so that simulations drive the code that users run."""
