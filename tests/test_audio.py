import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from studies import strikes, write_sound

from sfxeval import audio
from sfxeval.audio import Audio
from sfxeval.errors import BadClip

SOUND = strikes(0, 500)


@pytest.mark.parametrize("from_hz", [8_000, 22_050, 44_100, 48_000, 192_000])
def test_resampling_is_torchaudios_default(from_hz):
    import torch
    from torchaudio.functional import resample

    noise = np.random.default_rng(0).standard_normal(from_hz // 7).astype(np.float32)
    expected = resample(torch.from_numpy(noise).double(), from_hz, 16_000).numpy()
    np.testing.assert_allclose(Audio(noise, from_hz).resample(16_000).samples, expected, atol=5e-6)


@given(st.integers(1, 3_000), st.sampled_from([8_000, 11_025, 44_100, 44_101, 96_000]))
def test_resampled_length_is_rounded_up(length, from_hz):
    resampled = Audio(np.ones(length, np.float32), from_hz).resample(16_000)
    assert len(resampled.samples) == -(-length * 16_000 // from_hz)


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.WAV", "PCM_24"), ("a.wav", "FLOAT"), ("a.flac", "PCM_24"), ("a.aiff", "PCM_24")]
)
def test_lossless_formats_give_the_same_samples(tmp_path, name, subtype):
    path = write_sound(tmp_path / name, SOUND, subtype=subtype)
    np.testing.assert_allclose(audio.read(path).samples, SOUND, atol=2**-22)


def test_channels_are_averaged_and_levels_kept(tmp_path):
    path = write_sound(tmp_path / "a.wav", np.stack([np.zeros_like(SOUND), 8 * SOUND], axis=1), subtype="FLOAT")
    np.testing.assert_array_equal(audio.read(path).samples, 4 * SOUND)


def test_m4a_is_decoded_in_time(tmp_path):
    with av.open(str(tmp_path / "a.m4a"), "w") as container:
        stream = container.add_stream("aac", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(SOUND[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.corrcoef(audio.read(tmp_path / "a.m4a").samples[: len(SOUND)], SOUND)[0, 1] > 0.99


def test_each_bad_file_has_its_status(tmp_path, monkeypatch):
    write_sound(tmp_path / "empty.wav", np.zeros(0))
    write_sound(tmp_path / "not_finite.wav", np.where(np.arange(16_000) < 8_000, SOUND, np.nan), subtype="FLOAT")
    write_sound(tmp_path / "too_long.wav", np.tile(SOUND, 3))
    monkeypatch.setattr(audio, "MAX_DURATION_S", 2)
    (tmp_path / "undecodable.wav").write_bytes(write_sound(tmp_path / "whole.wav", SOUND).read_bytes()[:9_000])
    (tmp_path / "undecodable.mp3").write_text("no sound")
    for name in ["missing.wav", "empty.wav", "not_finite.wav", "too_long.wav", "undecodable.wav", "undecodable.mp3"]:
        with pytest.raises(BadClip, match=name) as caught:
            audio.read(tmp_path / name)
        assert caught.value.status == name.partition(".")[0]


def test_silence_includes_dither_and_an_offset():
    dither = np.random.default_rng(0).integers(-1, 2, 1_000).astype(np.float32) / 32_768
    assert audio.is_silent(Audio(dither + 0.3, 16_000))
    assert not audio.is_silent(Audio(SOUND / 1_000, 16_000))


def test_a_written_file_holds_the_samples_and_no_time(tmp_path):
    audio.write(tmp_path / "a.wav", Audio(9 * SOUND, 16_000))
    np.testing.assert_array_equal(audio.read(tmp_path / "a.wav").samples, 9 * SOUND)
    assert "time stamp : 0\n" in soundfile.info(tmp_path / "a.wav").extra_info
