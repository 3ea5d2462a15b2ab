"""Gathers a study's ratings for the tables: those of its own listening tests, and those of its CSV file."""

from dataclasses import dataclass, field
from pathlib import Path

from sfxeval.listening.answers import stored_ratings
from sfxeval.listening.imported import read_ratings
from sfxeval.tables.ratings import TRACKS, Rating
from sfxeval.tables.schemas import Scores


@dataclass(frozen=True)
class Collected:
    ratings: list[Rating] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __or__(self, other: "Collected") -> "Collected":
        """What both hold comes once, as when two studies share a folder or a file is the export of a test."""
        ratings = list(dict.fromkeys(self.ratings + other.ratings))
        return Collected(ratings, list(dict.fromkeys(self.warnings + other.warnings)))


UNRATED = Collected()


def collect(scores: list[Scores], *, folder: str | None, file: str | None, complete: bool = True) -> Collected:
    """Unless the scores are `complete`, the file's rows for a model that has none are set aside, and are no error."""
    if folder is None:
        return UNRATED
    tracks = {one.about["track"] for one in scores}
    own = [rating for rating in stored_ratings(Path(folder)) if TRACKS[rating.question] in tracks]
    if file is None:
        return Collected(own)
    return Collected(own) | Collected(*read_ratings(Path(file), scores, folder=Path(folder), strict=complete))
