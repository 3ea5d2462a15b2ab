"""How well the `texture` embedder knows ESC-10's classes, how its cosines spread, and what it costs.

Usage: python benchmarks/texture_accuracy.py ESC10_FOLDER   (a folder for each class; names start with the fold)
"""

import argparse
import time
from pathlib import Path

import librosa
import numpy as np

from sfxeval import audio
from sfxeval.embedders.texture import Texture


def vectors(clips: list[audio.Audio]) -> np.ndarray:
    return np.array([embedding.vector for embedding in Texture().embed(clips)])  # of unit length


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = audio.sound_files(parser.parse_args().folder)
    labels, folds = np.array([file.parent.name for file in files]), np.array([file.name[0] for file in files])
    same_class, other_fold = labels[:, None] == labels, folds[:, None] != folds
    whole = [audio.read(file).resample(16_000) for file in files]
    cropped = [clip.fit(4) for clip in whole]

    for name, clips in (("whole clips", whole), ("first 4 s", cropped)):
        start = time.process_time()
        found = vectors(clips)
        cost_ms = 1000 * (time.process_time() - start) / len(clips)
        cosines = found @ found.T
        accuracy = np.mean(labels[np.where(other_fold, cosines, -np.inf).argmax(axis=1)] == labels)
        print(f"{name}: nearest neighbour in another fold {accuracy:.1%}, {cost_ms:.1f} ms of CPU a clip")

    tested = np.flatnonzero(folds == "5")
    shifted = [
        audio.Audio(librosa.effects.pitch_shift(cropped[i].samples, sr=16_000, n_steps=2 if i % 2 else -2), 16_000)
        for i in tested
    ]
    noise = audio.Audio(np.random.default_rng(0).normal(0, 0.1, 64_000).astype(np.float32), 16_000)
    print("mean cosine of a fold-5 clip's first 4 s with")
    print(f"  itself, two semitones up or down  {(found[tested] * vectors(shifted)).sum(axis=1).mean():.2f}")
    print(f"  its class, in other folds         {cosines[tested][(same_class & other_fold)[tested]].mean():.2f}")
    print(f"  other classes                     {cosines[tested][~same_class[tested]].mean():.2f}")
    print(f"  white noise                       {(found[tested] @ vectors([noise])[0]).mean():.2f}")


if __name__ == "__main__":
    main()
