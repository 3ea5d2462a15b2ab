"""Videos whose pictures show their own frame number, as bars, above a corner mark that shows which way is up."""

from fractions import Fraction

import av
import numpy as np

from sfxeval import video

BITS = 8


def picture(number, width=64, height=32):
    image = np.zeros((height, width, 3), np.uint8)
    image[: height // 2] = 255 * (number >> (np.arange(width) * BITS // width) & 1)[:, None]
    image[height * 3 // 4 :, : width // 4] = (200, 40, 90)
    return image


def number(image):
    height, width = image.shape[:2]
    return sum(int(image[height // 4, (2 * bit + 1) * width // (2 * BITS), 1] > 127) << bit for bit in range(BITS))


def numbers(path):
    return [number(frame.picture()) for frame in video.frames(path)]


def steady(n_frames, rate_hz=30, start_s=0):
    return [start_s + frame / rate_hz for frame in range(n_frames)]


def write(path, times_s, *, rotation=0, mirrored=False, size=(64, 32), sound=None, sound_start_s=0, **settings):
    """Stored so that a player, which turns and then mirrors it, shows `picture`. `sound` is mono at 16 kHz."""
    pictures = [picture(n % 2**BITS, *size) for n in range(len(times_s))]
    pictures = [np.rot90(image[:, ::-1] if mirrored else image, -rotation // 90) for image in pictures]
    time_base = Fraction(1, 6000)
    ticks = [round(time_s / time_base) for time_s in times_s]
    gaps = np.diff(ticks).tolist() or [200]
    durations = dict(zip(ticks, [*gaps, gaps[-1]], strict=False))
    with av.open(str(path), "w", options=settings.pop("options", {})) as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "qp": "10"})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = settings.pop("pix_fmt", "yuv444p")
        stream.codec_context.time_base = time_base
        stream.codec_context.thread_count = 1
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if sound is not None:
            track = container.add_stream("aac" if path.suffix == ".mp4" else "pcm_s16le", rate=16_000, layout="mono")
        packets = []
        for image, tick in zip(pictures, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = tick, time_base
            packets += stream.encode(frame)
        for packet in packets + stream.encode(None):
            packet.duration = durations[packet.pts]
            container.mux(packet)
        if sound is not None:
            frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), format="flt", layout="mono")
            frame.sample_rate, frame.pts, frame.time_base = 16_000, round(sound_start_s * 16_000), Fraction(1, 16_000)
            container.mux(track.encode(frame) + track.encode(None))
    return path


def knocks(times_s, duration_s):
    """At 16 kHz, over a little hiss."""
    rng = np.random.default_rng(0)
    samples = 1e-4 * rng.standard_normal(round(duration_s * 16_000))
    knock = 0.5 * np.exp(-np.arange(1600) / 200) * np.clip(rng.standard_normal(1600) / 3, -1, 1)
    knock[0] = 0.8
    for time_s in times_s:
        target = samples[round(time_s * 16_000) :][: len(knock)]
        target += knock[: len(target)]
    return samples
