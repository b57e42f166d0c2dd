"""Listing a matrix's stacks, and the combinations that it leaves out."""

from __future__ import annotations

from envmatrix.model.results import MatrixStacks
from envmatrix.stacks import rules
from envmatrix.stacks.matrix_expansion import expand
from envmatrix.stacks.matrix_file import read_matrix


def list_matrix(file: str) -> MatrixStacks:
    matrix = read_matrix(file)
    expansion = expand(matrix)
    summaries = tuple(map(rules.summarise, expansion.stacks))
    return MatrixStacks(matrix.name, summaries, expansion.excluded)
