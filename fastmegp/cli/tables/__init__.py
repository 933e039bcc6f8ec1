"""Reading and writing users' tables.

`read_table(path, names, options)` returns a `Table`, and `table[name].numbers()` or `.labels()` a column's values.
Where a file leaves doubt, a ValueError names the cell and the option for each answer.
"""

from .options import ReadOptions
from .reader import read_table
from .table import Column, Table
from .writing import check_table_name, write_rows, write_table

__all__ = ["Column", "ReadOptions", "Table", "check_table_name", "read_table", "write_rows", "write_table"]
