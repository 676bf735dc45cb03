"""A printed page to and from strict JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..display.numbers import is_finite
from ..display.page import Page, Table, label_text


def page_to_data(page: Page) -> dict[str, Any]:
    tables = [
        {
            "title": table.title,
            "frame": _frame_to_data(table.frame),
            "pvalues": table.pvalues,
            "errors": None if table.errors is None else _frame_to_data(table.errors),
            "preview": None if table.preview is None else list(map(int, table.preview)),
        }
        for table in page.tables
    ]
    notes = list(page.notes)
    return {"title": page.title, "facts": dict(page.facts), "tables": tables, "notes": notes}


def page_from_data(data: Mapping[str, Any]) -> Page:
    """Damaged data raise LookupError, TypeError, ValueError or AttributeError."""
    tables = [
        Table(
            str(table["title"]),
            _frame_from_data(table["frame"]),
            bool(table["pvalues"]),
            None if table["errors"] is None else _frame_from_data(table["errors"]),
            table["preview"],
        )
        for table in data["tables"]
    ]
    for table in tables:
        table.previewed().grid()  # So that damage shows on loading, and not on printing.
    facts = {str(label): str(text) for label, text in data["facts"].items()}
    return Page(str(data["title"]), facts, tables, list(map(str, data["notes"])))


def _plain(value: Any) -> Any:
    """Null stands for a missing value, and a list of one name for an infinite one."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, bool) or is_finite(value):
        return value
    if isinstance(value, float) and np.isinf(value):
        return [str(value)]
    return None if pd.isna(value) is True else label_text(value)


def _value(data: Any) -> Any:
    if data is None:
        return np.nan
    return float(*data) if isinstance(data, list) else data


def _frame_to_data(frame: pd.DataFrame) -> dict[str, Any]:
    def labels(index: pd.Index) -> dict[str, Any]:
        levels = [list(map(_plain, index.get_level_values(i))) for i in range(index.nlevels)]
        return {"names": list(map(_plain, index.names)), "levels": levels}

    values = [list(map(_plain, column)) for _, column in frame.items()]
    return {"rows": labels(frame.index), "columns": labels(frame.columns), "values": values}


def _frame_from_data(data: Mapping[str, Any]) -> pd.DataFrame:
    def labels(part: Mapping[str, Any]) -> pd.Index:
        levels = [list(map(_value, level)) for level in part["levels"]]
        index = pd.MultiIndex.from_arrays(levels, names=part["names"])
        return index if index.nlevels > 1 else index.get_level_values(0)

    columns = {j: list(map(_value, column)) for j, column in enumerate(data["values"])}
    return pd.DataFrame(columns, labels(data["rows"])).set_axis(labels(data["columns"]), axis=1)
