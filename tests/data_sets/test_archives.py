"""An archive is read whole, or refused with the reason."""

import gzip
import io
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest
from helpers import write_images

from acdl import read_data

TABLE = "a,état\n1.5,sain\n2.5,abîmé\n"


@pytest.fixture
def tar(here):
    """The bytes of a tar of six images, and where the header of its last image starts."""
    write_images(here / "data", count=3)
    with tarfile.open("whole.tar", "w") as archive:
        archive.add("data")
    with tarfile.open("whole.tar") as archive:
        return Path("whole.tar").read_bytes(), archive.getmembers()[-1].offset


@pytest.mark.parametrize("suffix", ["tar", "tgz"])
@pytest.mark.parametrize("damage", ["cut before", "cut within", "garbled", "zeroed", "joined"])
def test_a_tar_with_a_bad_header_is_refused(damage, suffix, tar):
    whole, start = tar
    damaged = {
        "cut before": whole[:start],
        "cut within": whole[: start + 100],
        "garbled": whole[:start] + b"?" + whole[start + 1 :],
        "zeroed": whole[:start] + bytes(512) + whole[start + 512 :],
        "joined": whole + whole,
    }[damage]
    pack = gzip.compress if suffix == "tgz" else bytes
    Path(f"good.{suffix}").write_bytes(pack(whole))
    Path(f"bad.{suffix}").write_bytes(pack(damaged))
    assert len(read_data(f"good.{suffix}", groups="name:.").y) == 6
    with pytest.raises(ValueError, match=f"Cannot unpack bad.{suffix}: it is cut short or damaged"):
        read_data(f"bad.{suffix}")


def test_a_changed_byte_fails_the_checksum_of_gzip(here):
    Path("table.csv").write_text(TABLE, encoding="utf-8")
    with tarfile.open("data.tgz", "w:gz", compresslevel=0) as archive:
        archive.add("table.csv")
    Path("data.tgz").write_bytes(Path("data.tgz").read_bytes().replace(b"1.5,", b"7.5,"))
    with pytest.raises(ValueError, match=r"Cannot unpack data\.tgz: CRC"):
        read_data("data.tgz", "état")


@pytest.mark.parametrize("change", ["lost", "emptied", "added"])
def test_a_changed_copy_in_the_cache_is_unpacked_again(change, tar):
    first = read_data("whole.tar")
    image = Path(first.X[0])
    content = image.read_bytes()
    if change == "lost":
        image.unlink()
    elif change == "emptied":
        image.write_bytes(b"")
    else:
        shutil.copy(image, image.with_stem("stray"))
    assert read_data("whole.tar").X.tolist() == first.X.tolist()
    assert image.read_bytes() == content


def test_a_whole_copy_in_the_cache_is_kept(tar):
    times = [Path(read_data("whole.tar").X[0]).stat().st_mtime_ns for _ in range(2)]
    assert times[0] == times[1]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("again", ["a/1.png", "a\\1.png", "./a/1.png"])
def test_repeated_names_in_a_zip_are_refused(again, here):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("a/1.png", "one")
        archive.writestr(again, "another")
    with pytest.raises(ValueError, match=r"several entries named .*a/1\.png"):
        read_data("data.zip")


def test_repeated_names_in_a_tar_are_refused(tar):
    with tarfile.open("whole.tar", "a") as archive:
        archive.addfile(tarfile.TarInfo("data/down/1.png"), io.BytesIO())
    with pytest.raises(ValueError, match=r"several entries named data/down/1\.png"):
        read_data("whole.tar")


def test_a_link_to_a_folder_is_refused_by_name(tar):
    link = tarfile.TarInfo("data/more")
    link.type, link.linkname = tarfile.SYMTYPE, "down"
    with tarfile.open("whole.tar", "a") as archive:
        archive.addfile(link)
    entry = zipfile.ZipInfo("data/more")
    entry.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(shutil.make_archive("whole", "zip", ".", "data"), "a") as archive:
        archive.writestr(entry, "down")
    for name in ("whole.tar", "whole.zip"):
        with pytest.raises(ValueError, match="data/more is a link"):
            read_data(name)


def test_a_table_and_the_names_in_its_zip_each_have_an_encoding(here):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("donn_es.csv", TABLE.encode("utf-16"))
    assert read_data("data.zip", "état", encoding="utf-16").y.tolist() == ["sain", "abîmé"]
    content = Path("data.zip").read_bytes()
    Path("data.zip").write_bytes(content.replace(b"donn_es", "données".encode("cp437")))
    with pytest.raises(ValueError, match="--zip-encoding"):
        read_data("data.zip", "état", encoding="utf-16")
    data = read_data("data.zip", "état", encoding="utf-16", zip_encoding="cp437")
    assert data.X.tolist() == [[1.5], [2.5]]
