"""CLAP and Whisper, against Transformers used plainly."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import tiny_embedders
import torch
from transformers import ClapModel, ClapProcessor, WhisperFeatureExtractor, WhisperModel

from sfxeval.embedders import catalog, network
from sfxeval.errors import InputError


@pytest.fixture(scope="module")
def clap(clap_folder):
    return catalog.load("clap", weights=clap_folder)


@pytest.mark.parametrize("fused", [False, True])
def test_clap_in_a_batch_equals_the_processors_defaults_on_each_clip(fused, sound, tmp_path):
    tiny_embedders.write_clap(tmp_path, fused=fused)
    model, processor = ClapModel.from_pretrained(tmp_path), ClapProcessor.from_pretrained(tmp_path)
    clips = [sound(0.02), sound(4, rate_hz=44_100), sound(10, rate_hz=48_000)]
    for clip, found in zip(clips, catalog.load("clap", weights=tmp_path).embed(clips), strict=True):
        inputs = processor(audio=clip.resample(48_000).samples, sampling_rate=48_000, return_tensors="pt")
        expected = model.get_audio_features(**inputs).pooler_output.detach()
        np.testing.assert_allclose(found.rows, expected, atol=1e-5)
        np.testing.assert_array_equal(found.vector, found.rows[0])


def test_clap_covers_a_long_clip_with_fixed_windows(clap, sound):
    clip = sound(12, rate_hz=48_000)
    whole, head, tail = clap.embed([clip, clip.cut(0, 10), clip.cut(2, 12)])
    np.testing.assert_allclose(whole.rows, [head.vector, tail.vector], atol=1e-6)
    np.testing.assert_array_equal(clap.embed([clip])[0].rows, clap.embed([clip])[0].rows)


def test_clap_embeds_each_text_as_if_alone(clap, clap_folder):
    model, processor = ClapModel.from_pretrained(clap_folder), ClapProcessor.from_pretrained(clap_folder)
    texts = ["", "a door", "雨 on a tin roof"] * 6
    expected = [model.get_text_features(**processor(text=[text], return_tensors="pt")).pooler_output for text in texts]
    np.testing.assert_allclose(clap.embed_text(texts), torch.cat(expected).detach(), atol=1e-5)
    assert np.linalg.norm(clap.embed_text(["long " * 999])) == pytest.approx(1)
    assert clap.embed_text([]).shape == (0, 16)


def test_clap_reads_the_older_layout_that_the_published_model_has(clap, clap_folder, sound, tmp_path):
    shutil.copy(clap_folder / "config.json", tmp_path)
    torch.save(safetensors.torch.load_file(clap_folder / "model.safetensors"), tmp_path / "pytorch_model.bin")
    processor = ClapProcessor.from_pretrained(clap_folder)
    processor.feature_extractor.save_pretrained(tmp_path)
    processor.tokenizer.save_pretrained(tmp_path)
    older = catalog.load("clap", weights=tmp_path)
    np.testing.assert_allclose(older.embed([sound(1)])[0].vector, clap.embed([sound(1)])[0].vector, atol=1e-6)


def plain_whisper(folder, samples):
    features = WhisperFeatureExtractor.from_pretrained(folder)(samples, sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        return WhisperModel.from_pretrained(folder).encoder(features.input_features).last_hidden_state[0].numpy()


def test_whisper_keeps_the_rows_that_each_chunk_covers(whisper_folder, sound):
    embedder, clip = catalog.load("whisper", weights=whisper_folder), sound(31.01)
    embedder.batch_size = 4
    short, long = embedder.embed([sound(0.02, rate_hz=48_000), clip])
    first, second = (plain_whisper(whisper_folder, part) for part in np.split(clip.samples, [480_000]))
    assert short.rows.shape == (1, 16)
    np.testing.assert_allclose(long.rows, np.vstack([first, second[:51]]), atol=1e-3)


def test_the_real_whisper_tiny_gives_its_encoders_rows(sound):
    download = replace(
        catalog.CATALOG["whisper"].download,
        repo="openai/whisper-tiny",
        revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    )
    try:
        folder = download.fetch()
    except InputError as error:
        pytest.skip(str(error))
    (found,) = catalog.load("whisper", weights=folder).embed([sound(4)])
    assert found.rows.shape == (200, 384)
    np.testing.assert_allclose(found.rows, plain_whisper(folder, sound(4).samples)[:200], atol=1e-2)


@pytest.mark.parametrize("kind", ["clap", "whisper"])
def test_bfloat16_stays_near_float32(kind, request, sound, monkeypatch):
    monkeypatch.setattr(network, "has_bfloat16", lambda device: True)
    weights = request.getfixturevalue(f"{kind}_folder")
    exact, fast = (catalog.load(kind, weights=weights, precision=p).embed([sound(1)])[0] for p in catalog.PRECISIONS)
    assert fast.rows.dtype == np.float32
    assert 1e-4 < np.linalg.norm(fast.vector - exact.vector) / np.linalg.norm(exact.vector) < 0.05


def truncate(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])


def drop_a_tensor(folder):
    state = safetensors.torch.load_file(folder / "model.safetensors")
    del state["audio_projection.linear1.weight"]
    safetensors.torch.save_file(state, folder / "other.safetensors")
    (folder / "other.safetensors").replace(folder / "model.safetensors")


def configure(**changes):
    def damage(folder):
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))

    return damage


def remove(name):
    return lambda folder: (folder / name).unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (truncate, "not a complete, undamaged clap model"),
        (drop_a_tensor, "such as audio_projection.linear1.weight"),
        (configure(projection_dim=8), "do not fit its config.json"),
        (configure(model_type="whisper"), "describes a whisper model"),
        (remove("config.json"), "not a folder with a clap model's config.json"),
        (remove("model.safetensors"), "model.safetensors"),
        (remove("processor_config.json"), "not a complete"),
        (remove("tokenizer.json"), "vocabulary"),
    ],
)
def test_a_damaged_folder_is_refused(clap_folder, tmp_path, damage, message):
    folder = shutil.copytree(clap_folder, tmp_path / "clap")
    damage(folder)
    with pytest.raises(InputError, match=message) as refusal:
        catalog.load("clap", weights=folder)
    assert str(folder) in str(refusal.value)
