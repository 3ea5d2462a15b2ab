"""`sfxeval init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sfxeval.cli.home import HOME
from sfxeval.errors import InputError, suggest


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    preset: Annotated[str, typer.Option(help="demo, sfx-paper or flatsounds.")] = "demo",
) -> None:
    """Write a complete, commented study and a SLURM profile to edit."""
    presets = {path.stem: path for path in (HOME / "workflow/presets").glob("*.yaml")}
    if preset not in presets:
        raise InputError(f'unknown preset "{preset}"; {suggest(preset, presets)}')
    study, profile = folder / "config.yaml", folder / "slurm/config.yaml"
    if study.exists():
        raise InputError(f"{study} exists already; name another folder, or remove it")
    for source, target in ((presets[preset], study), (HOME / "profiles/slurm/config.yaml", profile)):
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes())
            print(f"Wrote {target}")
    print(f"Next: sfxeval {'run' if preset == 'demo' else 'setup'} {shlex.quote(str(study))}")
