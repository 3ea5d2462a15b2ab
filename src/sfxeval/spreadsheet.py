"""The one reader of CSV and TSV files that people type or save from a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sfxeval.errors import InputError
from sfxeval.files import check_size

MAX_MIB = 100
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50

Columns = dict[str, tuple[str, ...]]


def read_rows(
    path: Path, *, required: Columns, optional: Columns | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and its trimmed cells by column name.

    A column goes by its name or, failing that, by the first of its aliases that the header has, whatever the case and
    punctuation. An empty cell and a missing optional column both read as "". Whatever stands above the header, empty
    rows and repeats of the header are passed over.
    """
    columns = required | (optional or {})
    lines = _read_lines(path)
    above, separator, header = _find_header(path, lines, required, columns)
    places = _places(header, columns)
    for place in places.values():
        if header.count(header[place]) > 1:
            raise InputError(f'{path}, line {above + 1}: two columns are called "{header[place]}"; rename one of them')

    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 2
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell).strip() for cell in row] + [""] * (len(header) - len(row))
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: the row has {len(row)} cells, and the header {len(header)}. "
                    f"Put quotes around a value that contains {separator!r}."
                )
            if any(cells) and any(_plain(cells[place]) != header[place] for place in places.values()):
                yield line, {name: cells[places[name]] if name in places else "" for name in columns}
            line = above + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Look for a stray or missing quote.") from error


def _read_lines(path: Path) -> list[str]:
    check_size(path, limit_mib=MAX_MIB)
    try:
        return io.StringIO(path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")).readlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from error


def _find_header(path: Path, lines: list[str], required: Columns, columns: Columns) -> tuple[int, str, list[str]]:
    """The first line that names every required column: how many lines are above it, its separator and its names."""
    most: dict[str, int] = {}
    for above, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        readings = [
            (separator, [_plain(cell) for cell in cells])
            for separator in _SEPARATORS
            for cells in csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
        ]
        separator, header = max(readings, key=lambda reading: len(_places(reading[1], columns)))
        found = _places(header, required)
        if len(found) == len(required):
            return above, separator, header
        most = max(most, found, key=len)
    lacking = [
        f'"{name}"' + (f" (or {', '.join(others)})" if (others := [a for a in aliases if a != name]) else "")
        for name, aliases in required.items()
        if name not in most
    ]
    raise InputError(
        f"{path} needs a header row with a column {' and a column '.join(lacking)}, "
        "separated by commas, semicolons or tabs"
    )


def _places(header: list[str], columns: Columns) -> dict[str, int]:
    places = {}
    for name, aliases in columns.items():
        if present := [plain for alias in (name, *aliases) if (plain := _plain(alias)) in header]:
            places[name] = header.index(present[0])
    return places


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
