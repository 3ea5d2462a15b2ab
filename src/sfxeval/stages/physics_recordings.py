"""Write the shard record of a data set's true sounds. A video that has none gives no clip."""

from pathlib import Path
from typing import Any

from sfxeval import audio
from sfxeval.errors import InputError
from sfxeval.files import write_record


def run(root: Path, target: Path, *, sounds: list[dict[str, Any]], after: str | None) -> None:
    clips, notices = [], []
    for number, sound in enumerate(sounds):
        try:
            if sound.pop("in_video"):
                copy = target.with_suffix("") / f"{number}.wav"
                if not _copy_soundtrack(root / sound["path"], copy):
                    continue
                sound["path"] = copy.relative_to(root)
        except InputError as error:
            notices.append(str(error))
        else:
            clips.append(sound | {"condition": None, "variant": 0, "status": "ok"})
    write_record(target, {"generator": None, "clips": clips, "notices": notices})


def _copy_soundtrack(source: Path, target: Path) -> bool:
    from sfxeval import video

    if not video.has_sound(source) or audio.is_silent(sound := video.soundtrack(source)):
        return False
    audio.write(target, sound)
    return True
