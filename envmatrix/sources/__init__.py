"""All package traffic: uv, the indexes, conda-forge, and the settings that lead to them."""
