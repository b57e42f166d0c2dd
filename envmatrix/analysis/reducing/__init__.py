"""From a recorded step to the smallest fragment that shows a change. A `Replayer` runs them."""
