"""The model file's envelope: its version, checksum and migrations. See docs/model-format.md."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

from .. import __version__
from .._runtime.files import StrPath, read_json, write_json
from .._runtime.schema import Field
from .interval_document import of_one_width
from .link import Link

FORMAT = "fastmegp-model"
VERSION = 2
MAX_BYTES = 64 * 2**20

T = TypeVar("T")


def checksum(content: dict[str, Any]) -> str:
    """Digest everything but the checksum itself, in a way that ignores spacing and the order of keys."""
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write(path: StrPath, content: dict[str, Any]) -> None:
    content = {"format": FORMAT, "version": VERSION, "written_by": __version__, **content}
    write_json(path, content | {"checksum": checksum(content)}, max_bytes=MAX_BYTES)


def read(path: StrPath, restore: Callable[[Field], T]) -> T:
    """Return `restore` of the content in today's format. Any fault becomes a ValueError that names the file."""
    content = read_json(path, max_bytes=MAX_BYTES)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a fastmegp model file")
    version = content.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade fastmegp"
        )
    try:
        root = Field(content)
        migrations = _MIGRATIONS[root["version"].whole(1, VERSION) - 1 :]
        if root["checksum"].value != checksum(content):
            raise ValueError("its checksum does not match, so it has been edited or damaged")
        for migrate in migrations:
            migrate(root)
        return restore(root)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is not a valid model file: {error}") from None


def _from_format_1(root: Field) -> None:
    """Format 1 had one value for both a gap and an unknown level, and no record of the levels that it left out."""
    for entry in root["model"]["inputs"].items():
        entry.of(dict).update(n_rare=0, fingerprints=[] if entry["levels"].value is None else None)
    root["model"].of(dict)["link"] = dict(vars(Link()))
    for column in root["model"]["columns"].items():
        if column["kind"].value == "lookup":
            column["values"].of(list).append(column["values"].items(1)[-1].value)
    if root["estimator"].value == "regressor":  # It printed the best formula of at most five terms.
        root.value["loss"] = "squared_error"
        root.value["chosen"] = sum(entry["n_terms"].whole(0) <= 5 for entry in root["front"].items(1)) - 1
        if root["intervals"].value is not None:
            root.value["intervals"] = of_one_width(root["intervals"])
    if root["estimator"].value == "classifier":
        root.value["log_odds"] = []
    if isinstance(pairs := root["parameters"].get("class_weight").value, list):
        root["parameters"].value["class_weight"] = {"pairs": pairs}


_MIGRATIONS = (_from_format_1,)  # Each changes the content in place to the next version's.
