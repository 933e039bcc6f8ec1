"""Running exported source. Each runner takes rows as dicts and returns (rows, outputs), NaN where there is no value."""

import ctypes
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from . import databases


def python_module(source):
    namespace = {}
    exec(source, namespace)
    return namespace


def run_python(source, rows, function="predict"):
    call = python_module(source)[function]
    return np.array([call(row) for row in rows]).reshape(len(rows), -1)


def query(source, rows):
    """Return the names of the result's columns, and its rows without their identifiers."""
    with closing(sqlite3.connect(":memory:")) as database:
        return databases.query(database, source, rows)


def run_sql(source, rows):
    return np.array(query(source, rows)[1], float)


class Compiled:
    """Exported C, built with every warning an error."""

    def __init__(self, source):
        compiler = shutil.which("cc") or shutil.which("gcc") or pytest.skip("no C compiler")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
            path = Path(folder, "model.so")
            subprocess.run([compiler, *flags, "-o", path, "-x", "c", "-", "-lm"], input=source.encode(), check=True)
            self.library = ctypes.CDLL(str(path))
        self.library.fastmegp_level.restype = ctypes.c_double

    def strings(self, name, count):
        return [text.decode() for text in (ctypes.c_char_p * count).in_dll(self.library, name)]

    def call(self, name, row, result, outputs=0):
        cells = [
            self.library.fastmegp_level(i, x.encode()) if isinstance(x, str) else np.nan if x is None else x
            for i, x in enumerate(row.values())
        ]
        function, written = getattr(self.library, name), (ctypes.c_double * outputs)()
        function.restype = result
        return function((ctypes.c_double * len(cells))(*cells), *[written] * bool(outputs)), list(written)


def run_c(source, rows):
    compiled = Compiled(source)
    return np.array([[compiled.call("fastmegp_predict", row, ctypes.c_double)[0]] for row in rows])


def run_spreadsheet(rows, folder):
    """Have LibreOffice compute each pair of cells and a formula."""
    program, openpyxl = shutil.which("soffice") or pytest.skip("needs LibreOffice"), pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for i, (cells, formula) in enumerate(rows, 1):
        book.active.append([*cells, re.sub(r"\b([A-C])2\b", rf"\g<1>{i}", formula)])
        for j, cell in enumerate(cells, 1):
            if isinstance(cell, str):
                book.active.cell(i, j).data_type = "s"  # A level may look like a formula.
    book.save(folder / "book.xlsx")
    options = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", "csv"]
    subprocess.run([program, *options, "book.xlsx"], cwd=folder, check=True, capture_output=True)
    return pd.to_numeric(pd.read_csv(folder / "book.csv", header=None, encoding="latin-1").iloc[:, -1], errors="coerce")


RUNNERS = {"python": run_python, "c": run_c, "sql": run_sql}


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def assert_exports_match(source_of, rows, expected, spread):
    for language, run in RUNNERS.items():
        source = source_of(language)
        np.testing.assert_allclose(run(source, rows)[:, 0], expected, rtol=1e-13, atol=1e-9 * spread, err_msg=language)
