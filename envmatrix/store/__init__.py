"""What envmatrix keeps on disk, and how it stays sound and within its limit."""
