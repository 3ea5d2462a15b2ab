import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfxeval.errors import InputError
from sfxeval.spreadsheet import read_rows

ROWS = [{"file": "a b.wav", "class": "Café", "source": "7"}, {"file": "c.wav", "class": "Rain", "source": ""}]


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    required = {"file": ("file_name",), "class": ("label", "category")}
    return list(read_rows(path, required=required, optional={"source": ()}))


@pytest.mark.parametrize(
    "text",
    [
        "file,class,source\na b.wav,Café,7\nc.wav,Rain,\n",
        "\ufeffFile Name;LABEL;Source\r\na b.wav;Café;7\r\nc.wav;Rain\r\n;;\r\n",
        "source\tfile\tnote\tclass\r7\ta b.wav\tx, y; z\tCafé\r\tc.wav\t\tRain",
        'sep=;\nMy files, by class\n\n"file";"class";"source"\n"a b.wav";"Café";7\n\n"c.wav";"Rain";""\n',
        'file, class, source\n a\xa0b.wav , "Cafe\u0301", 7,,\nfile, class, source\nc.wav, Rain\n',
        ",category,label,file,source\n0,Places,Café,a b.wav,7\n1,Weather,Rain,c.wav,\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert [row for _, row in read(tmp_path / "t.csv", text)] == ROWS


def test_line_numbers_are_those_of_an_editor(tmp_path):
    rows = read(tmp_path / "t.csv", 'Title\nfile,class\n\na,"two\nlines"\nb,c\n')
    assert rows == [
        (4, {"file": "a", "class": "two\nlines", "source": ""}),
        (6, {"file": "b", "class": "c", "source": ""}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("", "needs a header row"),
        ("file,kind\na,b\n", r'with a column "class" \(or label, category\)'),
        ("file,class,Class\na,b,c\n", 'line 1: two columns are called "class"'),
        ("file,class\na,Door, wooden\n", "line 2: the row has 3 cells"),
        ('file,class\na,b\nc,"Door\nd,e\n', "line 3: .*quote"),
        ("file,class\na,Café\n".encode("cp1252"), "CSV UTF-8"),
        ("file,class\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", content)


CELLS = st.text('ab ,;\t|"\n=é', max_size=6).map(lambda text: f"x{text}".strip())


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4), st.sampled_from(",;\t|"))
def test_whatever_csv_writes_is_read_back(rows, separator):
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary) / "t.csv"
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter=separator).writerows([("file", "class", "source"), *rows])
        assert [tuple(row.values()) for _, row in read(path)] == rows
