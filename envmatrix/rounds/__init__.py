"""From environments to measurements: workers that take turns."""
