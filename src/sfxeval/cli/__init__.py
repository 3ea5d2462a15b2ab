"""The `sfxeval` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import sys

import typer

from sfxeval.cli.embed import embed
from sfxeval.cli.warp import warp
from sfxeval.errors import InputError

app = typer.Typer(
    help="Benchmarks for sound-effect generators, with intervals and controls beside every number.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(embed)
app.command()(warp)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
