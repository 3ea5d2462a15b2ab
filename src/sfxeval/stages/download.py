"""Fetch an embedder's weights into the shared cache. A local rule, since compute nodes are offline."""

from pathlib import Path
from typing import Any

from sfxeval.downloads import Download
from sfxeval.files import write_record


def run(root: Path, target: Path, *, source: dict[str, Any]) -> None:
    download = Download(**source)
    print(f"{download.origin}, licence: {download.licence}")
    write_record(target, {"origin": download.origin, "licence": download.licence, "path": download.fetch()})
