import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from empty_files import touch
from hypothesis import given
from hypothesis import strategies as st

from sfxeval.datasets import folder
from sfxeval.errors import InputError

NFD_CAFE, NFC_CAFE = "cafe\u0301", "caf\u00e9"


def listed(path, labels=None, *, seed=0, test_share=0.2, validation_share=0.1):
    if labels is not None:
        (path.parent / "labels.csv").write_text(labels, encoding="utf-8")
        labels = path.parent / "labels.csv"
    return folder.list_clips(path, labels=labels, seed=seed, test_share=test_share, validation_share=validation_share)


def sides(listing):
    return {clip.path: clip.split for clip in listing.clips}


@pytest.fixture
def bank(tmp_path):
    return tmp_path / "bank"


def test_ids_and_classes(bank):
    touch(bank, "doors/wood/v1.2.WAV", "doors/a.wav", "doors/a.flac", f"{NFD_CAFE}/b.mp3", "loose.aif", "notes.txt")
    touch(bank, ".hidden/c.wav", "doors/._a.wav", "__MACOSX/d.wav")
    listing = listed(bank, test_share=1)
    assert [(clip.id, clip.label, clip.source) for clip in listing.clips] == [
        (f"{NFC_CAFE}/b", NFC_CAFE, f"{NFC_CAFE}/b"),
        ("doors/a.flac", "doors", "doors/a"),
        ("doors/a.wav", "doors", "doors/a"),
        ("doors/wood/v1.2", "doors", "doors/wood/v1.2"),
        ("loose", None, "loose"),
    ]
    assert all(clip.split == "test" and Path(clip.path).is_file() for clip in listing.clips)
    assert listing.notices == ["Found no class for 1 clip: loose."]


def test_paths_are_absolute_from_a_relative_folder(bank, monkeypatch):
    monkeypatch.chdir(touch(bank, "a/b.wav"))
    assert [(clip.id, clip.path) for clip in listed(Path(), test_share=1).clips] == [("a/b", str(bank / "a/b.wav"))]


def test_the_split_has_its_shares_and_follows_the_seed_but_not_the_place(bank):
    touch(bank, *(f"{number}.wav" for number in range(1000)))
    first = listed(bank)
    counts = Counter(clip.split for clip in first.clips)
    assert [counts["test"], counts["validation"]] == pytest.approx([200, 100], abs=38)  # 3 sigma of the larger
    assert sides(listed(bank, seed=1)) != sides(first)
    assert list(sides(listed(bank.rename(bank.with_name("moved")))).values()) == list(sides(first).values())


NAMES = st.sets(st.from_regex(r"([ab]/)?[cd]{1,2}(\.wav)?\.(wav|flac)", fullmatch=True), max_size=12)


@given(NAMES, NAMES)
def test_adding_files_moves_none_and_keeps_ids_apart(old, new):
    with tempfile.TemporaryDirectory() as temporary:
        bank = touch(Path(temporary), *old, *(f"{number}.wav" for number in range(8)))
        before = sides(listed(bank, test_share=0.5))
        after = listed(touch(bank, *new), test_share=0.5)
    assert before.items() <= sides(after).items()
    assert len({clip.id for clip in after.clips}) == len(after.clips) == len(old | new) + 8


def test_takes_of_one_source_share_a_side(bank):
    touch(bank, *(f"{number}.wav" for number in range(90)))
    rows = "".join(f"{number}.wav,Door,{number // 3}{'.0' * (number % 2)}\n" for number in range(90))
    listing = listed(bank, "file,class,source\n" + rows)
    assert len(listing.clips) == 90
    assert len({(clip.source, clip.split) for clip in listing.clips}) == 30
    assert {clip.split for clip in listing.clips} == {"train", "validation", "test"}


def test_a_given_split_is_kept_unless_it_leaks(bank):
    touch(bank, *(f"{name}.wav" for name in "abcdef"))
    rows = ["a,Door,s,Test", "b,door,S,train", "c,door,s,", "d,Rain,,training", "e,Rain,,val", "f,Door,,test"]
    table = "\n".join(["file,class,source,split", *rows])
    listing = listed(bank, table)
    assert [(clip.id, clip.label, clip.split) for clip in listing.clips] == [
        ("a", "Door", "test"),
        ("c", "Door", "test"),
        ("d", "Rain", "train"),
        ("e", "Rain", "validation"),
        ("f", "Door", "test"),
    ]
    assert listing.notices == [
        "Left out 1 clip cut from the same recording as a reference or a validation clip: b.",
        "These classes have no reference, and are not scored: Rain.",
        "These classes have no clip to train on: Door.",
    ]
    assert [clip.split for clip in listed(bank, table, test_share=1).clips] == ["test"] * 6


@pytest.mark.parametrize(
    "cell", ["in/{}.1.wav", "in\\{}.1.wav", "./in/{}.1.wav", "{}.1.WAV", "{}.1", "bank/in/{}.1.wav", "BANK/in/{}.1.wav"]
)
def test_a_file_is_found_however_it_is_written(bank, cell):
    touch(bank, f"in/{NFD_CAFE}.1.wav")
    table = f"Filename;Label\n{cell.format(NFC_CAFE).replace('BANK', str(bank))};Busy  room\n"
    listing = listed(bank, table, test_share=1)
    assert [clip.label for clip in listing.clips] == ["Busy room"]
    assert listing.notices == []


def test_rows_and_files_without_a_partner_are_named(bank):
    listing = listed(touch(bank, "a.wav", "b.wav"), "file,class\na.wav,Door\nelsewhere/b.wav,Door\n", test_share=1)
    assert [clip.id for clip in listing.clips] == ["a"]
    assert '"elsewhere/b.wav" (line 3)' in listing.notices[0]
    assert listing.notices[1].endswith(": b.wav.")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,Door,", r'line 2: "a.wav" could be any of x/a.wav, y/a.wav'),
        ("x/a.wav,Door,\nx/a,Rain,", "line 3: x/a.wav is listed again"),
        ("x/a.wav,Door,tset", 'line 2: .*did you mean "test"'),
        ("x/a.wav,Door,train", "no reference"),
        ("z.wav,Door,", "names none of the sound files"),
        ("", "it has no rows"),
    ],
)
def test_a_faulty_table_is_refused(bank, rows, message):
    with pytest.raises(InputError, match=message):
        listed(touch(bank, "x/a.wav", "y/a.wav"), f"file,class,split\n{rows}\n")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "cannot list the folder"),
        (["notes.txt"], {}, "no sound files"),
        (["a.wav"], {"test_share": 1e-9}, "1 clip and no reference"),
        (["a.wav"], {"test_share": 0.8, "validation_share": 0.3}, "sum at most 1"),
        ([os.fsdecode(b"caf\xe9.wav")], {}, "not UTF-8"),
    ],
)
def test_a_useless_bank_is_refused(bank, names, options, message):
    with pytest.raises(InputError, match=message):
        listed(touch(bank, *names), **options)


@pytest.mark.parametrize(
    ("names", "notice"),
    [(["train/dog/a.wav", "test/dog/b.wav"], "taken as classes"), (["wav/dog/a.wav", "wav/cat/b.wav"], "the only one")],
)
def test_folders_that_may_not_be_classes_get_a_notice(bank, names, notice):
    assert notice in listed(touch(bank, *names), test_share=1).notices[0]


def test_having_nothing_to_train_on_gets_a_notice(bank):
    assert "left to train on" in listed(touch(bank, "a.wav"), test_share=1 - 1e-9, validation_share=0).notices[0]


def test_listing_needs_no_heavy_package():
    code = "import sys; from sfxeval.datasets import esc, folder, synthetic, variants; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "torch", "librosa", "requests"} & set(modules)
