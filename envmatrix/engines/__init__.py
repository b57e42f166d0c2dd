"""Docker and Apptainer: having images, building them, and starting containers."""
