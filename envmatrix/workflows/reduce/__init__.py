"""`reduce`: from a finding to a script of a few lines, and a bug report around it."""
