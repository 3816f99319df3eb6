"""Files past the stated limits are refused with the reason, before their memory is taken."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import psutil
import pytest

from acdl import read_data

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "parts", "message"),
    [
        ("line.csv.gz", [b"1," * 2**20] * 150, "bytes in one line"),
        ("rows.csv.gz", [b"a,y\n", *[b"1,x\n" * 10**6] * 50], "rows or more"),
        ("wide.csv.gz", [b"y" + b",1" * 200_000], "columns or more"),
        ("index.svm.gz", [b"1 1:1\n" * 20, b"2 20000000:1\n"], "20,000,000 sparse columns"),
        (
            "classes.csv.gz",
            [b"a,y\n", b"".join(b"1,%d\n" % i for i in range(5000))],
            "5,000 classes",
        ),
    ],
    ids=["line", "rows", "columns", "index", "classes"],
)
def test_text(name, parts, message, tmp_path):
    packed = {part: gzip.compress(part) for part in set(parts)}
    (tmp_path / name).write_bytes(b"".join(packed[part] for part in parts))
    with pytest.raises(ValueError, match=f"{message}.* the limit is"):
        read_data(tmp_path / name, "y")


def test_a_workbook_with_a_stray_cell_in_its_last_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(MemoryError, match="needs about"):
        read_data(tmp_path / "book.xlsx", "y")


@pytest.mark.parametrize(("size", "limit"), [(2 * 10**9, "1,000,000,000"), (2 * 10**8, "50")])
def test_a_workbook_that_would_unpack_to_too_much(size, limit, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = size
    with pytest.raises(ValueError, match=f"bytes of sheets.* the limit is {limit}"):
        read_data(tmp_path / "book.xlsx", "y")


def test_a_table_that_exceeds_the_free_memory(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("a,y\n" + "1,x\n" * 100)
    little = psutil.virtual_memory()._replace(available=100)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(MemoryError, match=r"needs about .* NPZ"):
        read_data(tmp_path / "data.csv", "y")


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v")
def test_ulimit_counts(tmp_path):
    rows = np.zeros((20_000, 10_000), np.uint8)
    np.savez_compressed(tmp_path / "data.npz", X=rows, y=np.arange(len(rows)) % 2)
    line = f'ulimit -v 4000000; OMP_NUM_THREADS=1 "{sys.executable}" -m acdl fit data.npz -o model'
    done = subprocess.run(["sh", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    assert "data.npz needs about 4.8 GB" in done.stderr
