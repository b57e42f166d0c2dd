"""Finding the release and the component that regressed, and a way round it."""
