"""A throwaway PostgreSQL server, which listens only on a Unix socket in a temporary folder."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def programs() -> Path | None:
    """Return the folder of PostgreSQL's programs. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found and os.name == "posix" else None


@contextmanager
def server() -> Iterator[Any]:
    """Yield a connection to a new server, and then remove it."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        if user:
            shutil.chown(folder, user)

        initdb = [
            f"{programs()}/initdb",
            "-D",
            "cluster",
            "-A",
            "trust",
            "-U",
            "fastmegp",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        ]
        subprocess.run(initdb, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
        start = [f"{programs()}/postgres", "-D", "cluster", "-F", "-h", "", "-k", folder, "-p", "5432"]
        # As a child, and not a daemon, it ends with an interrupted run.
        with subprocess.Popen(
            [*start, "--log-min-messages=log"], cwd=folder, user=user, stderr=subprocess.PIPE
        ) as child:
            try:
                next(line for line in child.stderr or () if b"ready to accept connections" in line)
                with psycopg.connect(
                    host=folder, port=5432, user="fastmegp", dbname="postgres", autocommit=True
                ) as database:
                    yield database
            finally:
                child.send_signal(signal.SIGQUIT)
                child.communicate()
