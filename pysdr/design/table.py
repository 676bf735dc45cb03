"""The caller's columns as variables, and the form in which a fit keeps them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..errors import SDRError
from ..numerics.arrays import Array
from .frames import Frame, checksum, no_column
from .variables import Variable, read


@dataclass(frozen=True, eq=False)
class _Split:
    """A variable whose values in the `kept` rows are a row of the matrix of predictors."""

    inside: Variable
    outside: Array
    kept: Array

    def joined(self) -> Variable:
        values = np.empty(len(self.kept))
        values[self.kept] = self.inside.values
        values[~self.kept] = self.outside
        return replace(self.inside, values=values)


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of the data, in every row.

    `variables` are those that have been read. The rest wait in `frame`, which is not copied:
    once a fit keeps it, `checksums` tell whether the caller has written to a column's memory.
    """

    frame: Frame
    names: Collection[str]
    variables: dict[str, Variable | _Split] = field(default_factory=dict)
    checksums: Mapping[str, int] = field(default_factory=dict)
    is_owned: bool = False

    @classmethod
    def of(cls, frame: Frame) -> Table:
        return cls(frame, frame.labels)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def index(self) -> pd.Index:
        return self.frame.index

    def __getitem__(self, name: str) -> Variable:
        found = self.variables.get(name)
        if found is not None:
            return found.joined() if isinstance(found, _Split) else found
        variable = read(self.column(name), name)
        if self.is_owned:
            return replace(variable, values=variable.values.copy())
        self.variables[name] = variable
        return variable

    def column(self, name: str) -> pd.Series:
        """A column that has not been read, in the caller's own type."""
        if name not in self.names:
            raise no_column(name, self.names)
        column = self.frame[name]
        if name in self.checksums and checksum(column) != self.checksums[name]:
            raise SDRError(
                f"Column {name!r} has been overwritten since the fit, so its rows may no longer "
                "match those of the fit. Call sdr() again."
            )
        return column

    def owned(self, predictors: Mapping[str, Array], kept: Array | None) -> Table:
        """Copy the variables that were read, except where `predictors` already hold a copy."""
        if self.is_owned:
            return self
        variables: dict[str, Variable | _Split] = {}
        for name in self.variables:
            variable = self[name]
            if name not in predictors:
                variables[name] = replace(variable, values=variable.values.copy())
                continue
            inside = replace(variable, values=predictors[name])
            variables[name] = (
                inside if kept is None else _Split(inside, variable.values[~kept], kept)
            )
        rest = self.frame.without(variables)
        return Table(rest, self.names, variables, rest.checksums(), is_owned=True)

    def with_variables(self, variables: Mapping[str, Variable]) -> Table:
        names = dict.fromkeys([*variables, *self.names])
        return replace(self, names=names, variables={**self.variables, **variables})
