import os

import pytest

from fastmegp._runtime.files import read_json, write_json, write_text


def test_round_trip_leaves_only_the_file(tmp_path):
    data = {"T (°C)": [0.1, 1e-300, None]}
    write_json(tmp_path / "a.json", data)
    assert read_json(tmp_path / "a.json") == data
    assert os.listdir(tmp_path) == ["a.json"]


def test_a_failed_write_keeps_the_old_content(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.json"
    write_json(path, 1)
    with pytest.raises(ValueError, match="JSON"):
        write_json(path, float("nan"))
    with pytest.raises(ValueError, match="limit of 3 bytes"):
        write_json(path, "long", max_bytes=3)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space.*a.json"):
        write_json(path, 2)
    assert read_json(path) == 1
    assert os.listdir(tmp_path) == ["a.json"]


@pytest.mark.skipif(os.name != "posix", reason="POSIX links and permissions")
def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_what_editors_write(tmp_path, encoding):
    (tmp_path / "a").write_bytes('{\r\n"é": 1\r\n}\r\n'.encode(encoding))
    assert read_json(tmp_path / "a") == {"é": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not valid"), (b"\x80\x04x", "not valid"), (b"[" * 10**5, "not valid"), (b" " * 10**6, "limit")],
    ids=["empty", "binary", "deep", "large"],
)
def test_bad_files_are_refused_by_name(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.json.*{message}"):
        read_json(tmp_path / "bad.json", max_bytes=10**5)
