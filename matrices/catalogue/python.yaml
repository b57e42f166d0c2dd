# The patch release that stands for each Python, so that a name means the same on every machine.
# Most preferred first: a stack gets the first one that its framework has wheels for.
format: 1
pythons: [3.10.19, 3.11.14, 3.9.23, 3.12.12, 3.8.20, 3.13.11, 3.14.2, 3.7.12]
