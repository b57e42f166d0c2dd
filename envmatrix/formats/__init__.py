"""Files that describe an environment: pins, pip's and conda's listings, exports and bundles."""
