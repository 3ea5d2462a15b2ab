"""Loading a transformers or diffusers folder without their habit of filling gaps with random weights."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from sfxeval.errors import InputError


def load_pretrained(model_class: Any, folder: Path) -> Any:
    """A model in evaluation mode. The folder may hold more than the model needs, such as another tower."""
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json; it should be a Hugging Face model folder")
    try:
        model, found = model_class.from_pretrained(str(folder), local_files_only=True, output_loading_info=True)
    except (OSError, RuntimeError, ValueError, pickle.UnpicklingError, SafetensorError) as error:
        raise InputError(f"{folder} cannot be loaded as a {model_class.__name__}: {error}") from error
    if missing := sorted(found["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} tensors of a {type(model).__name__} (first {missing[0]})")
    return model.eval()
