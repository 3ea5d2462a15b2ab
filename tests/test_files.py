import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfxeval import files
from sfxeval.errors import InputError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), files.atomic(path) as partial:
        partial.write_text("ne")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_record_from_a_later_release_is_refused(tmp_path):
    files.write_record(tmp_path / "a.json", {"a": 1})
    assert files.read_record(tmp_path / "a.json") == {"a": 1}
    files.write_record(tmp_path / "a.json", {"format_version": files.FORMAT_VERSION + 1})
    with pytest.raises(InputError, match="needs a newer sfxeval"):
        files.read_record(tmp_path / "a.json")


@given(st.dictionaries(st.text(), st.integers()))
def test_a_digest_ignores_the_order_of_keys(mapping):
    assert files.digest(mapping) == files.digest(dict(reversed(mapping.items()))) != files.digest(mapping, 1)


def test_a_stamp_sees_an_overwrite_with_the_same_size_and_date(tmp_path):
    path = tmp_path / "a"
    path.write_text("one")
    before, status = files.stamp(path), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the kernel's clock ticks coarsely
        path.write_text("two")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert files.stamp(path) != before


def test_listing_follows_links_but_not_circles_or_dot_files(tmp_path):
    for name in ("bank/a.wav", "bank/._a.wav", "bank/.git/b.wav", "elsewhere/c.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "bank/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "bank/circle").symlink_to(tmp_path / "bank")
    assert files.visible_files(tmp_path / "bank") == [tmp_path / "bank/a.wav", tmp_path / "bank/linked/c.wav"]
