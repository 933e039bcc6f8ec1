"""The fitted model: a weighted sum of clamped trees."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..trees.layout import compacted, joined, renumbered, split
from .columns import Column, Input
from .link import Link
from .program import Program


@dataclass(frozen=True, eq=False)
class Model:
    """`link.mean(intercept + sum(weights[i] * clip(trees[i], *bounds[i])))`.

    A tree that gives NaN takes its lower bound.
    """

    inputs: tuple[Input, ...]
    columns: tuple[Column, ...]
    trees: tuple[np.ndarray, ...]  # in the layout of `trees.layout`; column leaves index `columns`
    bounds: np.ndarray  # (trees, 2)
    weights: np.ndarray  # (trees, outputs)
    intercept: np.ndarray  # (outputs,)
    link: Link = Link()

    @cached_property
    def program(self) -> Program:
        return Program(self.inputs, self.columns, self.trees, self.bounds)

    def predict(self, table: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return (rows, outputs) for an encoded table, in the targets' units."""
        return self.link.mean(self.sums(table, threads))

    def sums(self, table: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return (rows, outputs) on the link's scale, where the trees add up."""
        return self.program.weighted(table, self.weights, threads).T + self.intercept

    def rescaled(self, matrix: np.ndarray, offset: np.ndarray) -> "Model":
        """Return the model whose sums are these sums `@ matrix + offset`."""
        result = replace(self, weights=self.weights @ matrix, intercept=self.intercept @ matrix + offset)
        if "program" in vars(self):
            vars(result)["program"] = self.program
        return result

    def plus(self, other: "Model") -> "Model":
        """Return the model whose sums are these and another's, added up."""
        numbers = {column: i for i, column in reversed(list(enumerate(self.columns)))}
        columns = self.columns + tuple(column for column in dict.fromkeys(other.columns) if column not in numbers)
        numbers |= {column: i for i, column in enumerate(columns) if i >= len(self.columns)}
        nodes = renumbered(joined(other.trees), np.array([numbers[column] for column in other.columns], np.int64))
        return replace(
            self,
            columns=columns,
            trees=self.trees + tuple(split(nodes, np.array([len(tree) for tree in other.trees], np.int64))),
            bounds=np.vstack([self.bounds, other.bounds]),
            weights=np.vstack([self.weights, other.weights]),
            intercept=self.intercept + other.intercept,
        )

    def subset(self, terms: np.ndarray) -> "Model":
        """Return the model with only the trees at these indices, and only the columns that they read."""
        trees = [self.trees[i] for i in terms]
        nodes, used = compacted(joined(trees))
        renumbered = tuple(split(nodes, np.array([len(tree) for tree in trees], np.int64)))
        columns = tuple(self.columns[i] for i in used)
        return replace(self, columns=columns, trees=renumbered, bounds=self.bounds[terms], weights=self.weights[terms])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # not the cached program
