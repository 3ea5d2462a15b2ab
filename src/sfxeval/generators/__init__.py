"""The generator contract. Each built-in kind is the module of that name in this package."""

from sfxeval.audio import Audio
from sfxeval.audio import read as read_audio
from sfxeval.errors import InputError
from sfxeval.generators.contract import Generator, Request, TrainingClip

__all__ = ["Audio", "Generator", "InputError", "Request", "TrainingClip", "read_audio"]
