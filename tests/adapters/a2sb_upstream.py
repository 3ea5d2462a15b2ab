"""Runs in A2SB's interpreter, for test_a2sb.py: `FUNCTION FOLDER CHECKOUT`. `release` comes first."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import yaml
from adapter_checks import (
    assert_changed_exactly,
    assert_differ,
    assert_responds,
    finetune,
    generate,
    make,
    perturb,
    write_clips,
)
from networks import AttnUNetF

from sfxeval.audio import read
from sfxeval.errors import InputError
from sfxeval.generators import Request
from sfxeval.generators.a2sb import A2SB, EXPERTS
from sfxeval.generators.training import seed_everything

FOLDER, REPO = map(Path, sys.argv[2:])
FILES = {"low_weights": FOLDER / "low.ckpt", "high_weights": FOLDER / "high.ckpt", "config": FOLDER / "tiny.yaml"}
TINY = {
    "hidden_channels": [32, 32, 32, 32, 32, 64],
    "emb_channels": 16,
    "band_embedding_dim": 4,
    "n_attn_heads": 1,
    "attention_levels": [],
    "num_res_blocks": 1,
}


def release():
    """Two checkpoints as Lightning saves them, for a tiny network, and its config."""
    config = yaml.safe_load((REPO / "configs/ensemble_2split_sampling.yaml").read_text())
    config["model"]["n_timestep_channels"] = 16
    config["model"]["vf_model"]["init_args"] |= TINY
    FILES["config"].write_text(yaml.safe_dump(config))
    torch.manual_seed(0)
    for expert in EXPERTS:
        network = AttnUNetF(**config["model"]["vf_model"]["init_args"])
        perturb(network)
        weights = network.state_dict(prefix="vf_model.") | {"t_to_emb.multipliers": torch.zeros(1, 8)}
        torch.save({"state_dict": weights, "global_step": 1}, FILES[f"{expert}_weights"])


def loaded(finetuned=None, **settings):
    generator = make(A2SB, repo=REPO, **FILES | {"steps": 3} | settings)
    assert generator.check() == []
    generator.load(finetuned)
    return generator


def refusal(action):
    try:
        action()
    except InputError as error:
        return str(error)
    raise AssertionError("it was not refused")


def sampling():
    clips = write_clips(FOLDER / "sampling", ["dog", "rain"], duration_s=5)
    request, generator = Request("inpaint", clips[0].path, 5.0, region_s=(1.0, 1.5)), loaded()
    others = {"reference": replace(request, source=clips[1].path), "region": replace(request, region_s=(1.2, 1.7))}
    sound = assert_responds(generator, request, rate_hz=44_100, **others)

    original = read(request.source).samples
    assert sound.samples.shape == original.shape
    error, times_s = sound.samples - original, np.arange(len(original)) / 44_100
    outside, inside = (times_s < 1 - 0.035) | (times_s > 1.5 + 0.035), (times_s > 1) & (times_s < 1.5)
    assert error[outside].std() < 0.02 * original.std()  # the transform drops the 0 Hz bin, where this clip has noise
    assert error[inside].std() > 0.5 * original.std()

    used = []
    for expert, network in zip(EXPERTS, generator.experts, strict=True):
        network.forward = lambda x, _, expert=expert: used.append(expert) or torch.zeros_like(x)
    short = generate(generator, replace(request, duration_s=0.3, region_s=(0.1, 0.3)))
    assert used == ["high", "high", "low"]
    assert short.samples.shape == (13_230,)
    for start_s in (0, 0.013, 1.0, 2.1):  # the longest region is regenerated whole, wherever it lies
        corrupted, mask, _ = generator.prepare(replace(request, region_s=(start_s, start_s + 2.9)))
        filled = generator.sampler.fast_inpaint_ddpm_sample(
            corrupted, torch.tensor([[1, 0.6, 0.3]]), mask, hop_length=128
        )
        assert (filled[-1] != corrupted).any(dim=2).equal(mask.any(dim=2))

    generator.experts[0].forward = lambda x, _: x * torch.nan
    assert np.isnan(generate(generator, request).samples).all()
    assert "at most 2.9 s" in refusal(lambda: generator.prepare(replace(request, region_s=(1.0, 4.0))))
    assert "none of A2SB's frames" in refusal(lambda: generator.prepare(replace(request, region_s=(1.0, 1.001))))
    (FOLDER / "other.yaml").write_text(FILES["config"].read_text().replace("num_res_blocks: 1", "num_res_blocks: 2"))
    assert "does not fit the model" in refusal(lambda: loaded(config=FOLDER / "other.yaml"))


def finetuning():
    clips = write_clips(FOLDER / "finetuning", ["dog", "rain"], duration_s=3.5)
    settings = {"steps": 2, "batch_size": 1, "learning_rate": 1.0}  # RAdam's first steps are plain descent
    finetune(make(A2SB, repo=REPO, training=True, **FILES, **settings), clips[:1], clips[1:], FOLDER / "tuned")
    base, tuned = loaded(), loaded(FOLDER / "tuned")
    assert_changed_exactly(base.experts, tuned.experts, lambda name: not name.endswith(".freqs"))
    request = Request("inpaint", clips[0].path, 3.5, region_s=(1.0, 1.5))
    assert_differ(generate(base, request), generate(tuned, request), "the fine-tune")


def loss():
    """For each expert, our loss is that of upstream's training step on the same draws. Masks have the asked length."""
    [clip] = write_clips(FOLDER / "loss", ["dog"], duration_s=3.5)
    trainer = make(A2SB, repo=REPO, training=True, **FILES, min_mask_s=0.3, max_mask_s=2.0)
    assert trainer.check() == []
    for expert, (first, last) in {"low": (0, 0.5), "high": (0.5, 1)}.items():
        network = trainer._network(expert)
        arguments = {"n_timestep_channels": 16, "beta_max": 1.0, "train_t_min": first, "train_t_max": last}
        original = trainer.upstream.lightning.STFTBridgeModel(network, **arguments)
        original.log, original.global_step = lambda *_: None, 0
        with torch.no_grad():
            seed_everything(0)
            window = [part[None] for part in trainer.corrupt_window(clip)]
            expected = original.training_step(
                dict(zip(["x_0_clean", "x_0_corrupted", "loss_mask"], window, strict=True)), 0
            )
            seed_everything(0)
            assert trainer._loss(network, expert, [clip]).equal(expected)
    masks = [trainer.corrupt_window(clip)[2] for _ in range(40)]
    assert {mask.shape for mask in masks} == {(3, 1024, 256)}
    lengths_s = [mask[0, 0].sum() * 512 / 44_100 for mask in masks]
    assert 0.28 < min(lengths_s) < 0.5 and 1.8 < max(lengths_s) < 2.02


def full_size():
    generator = make(A2SB, repo=REPO, **FILES | {"config": None})
    assert generator.check() == []
    assert generator.bridge == {"n_timestep_channels": 128, "beta_max": 1.0}
    network = AttnUNetF(**generator.network_arguments)
    assert round(sum(map(torch.numel, network.parameters())) / 1e6, 1) == 565.5


globals()[sys.argv[1]]()
