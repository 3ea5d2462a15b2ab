"""Untrained weights for the pretrained embedders, written offline. Pass the returned path as `weights`."""

import importlib
import math

import torch


def seeded_state(kind, *, seed=0):
    """Every tensor of `imagebind`, `vggish` or `panns`, scaled so that different clips stay apart."""
    random = torch.Generator().manual_seed(seed)
    state = {}
    for key, shape in importlib.import_module(f"sfxeval.embedders.{kind}").shapes().items():
        noise = torch.rand(shape, generator=random).sub_(0.5)
        if key.endswith("log_logit_scale"):
            state[key] = torch.tensor(math.log(20))
        elif key.endswith("melW"):
            from torchaudio.functional import melscale_fbanks

            state[key] = melscale_fbanks(257, 50, 8000, 64, 16_000, norm="slaney", mel_scale="slaney")
        elif key == "bn0.running_var":  # of decibels
            state[key] = 400 + noise
        elif len(shape) == 1:
            state[key] = 0.1 * noise + key.endswith(("weight", "running_var"))
        else:
            state[key] = noise.mul_(math.sqrt(24 / math.prod(shape[1:])))
    return state


def write_checkpoint(kind, path, *, seed=0):
    """A full-size checkpoint (about 300 MB) of `imagebind`, `vggish` or `panns`, laid out like the published one."""
    state = seeded_state(kind, seed=seed)
    torch.save({"model": state} if kind == "panns" else state, path, _use_new_zipfile_serialization=kind == "imagebind")
    return path


def write_clap(folder, *, seed=0, fused=False):
    """A CLAP folder with the real front end, a byte-level tokenizer and vectors of 16 numbers."""
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import ClapConfig, ClapFeatureExtractor, ClapModel, ClapProcessor, RobertaTokenizer

    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    text = {
        "vocab_size": len(tokens),
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    sound = {
        "patch_embeds_hidden_size": 8,
        "hidden_size": 64,
        "depths": [1, 1, 1, 1],
        "num_attention_heads": [1, 1, 1, 1],
        "enable_fusion": fused,
    }
    _save(ClapModel, ClapConfig(text_config=text, audio_config=sound, projection_dim=16), folder, seed)
    extractor = ClapFeatureExtractor(frequency_min=50, truncation="fusion" if fused else "rand_trunc")
    tokenizer = RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    ClapProcessor(extractor, tokenizer).save_pretrained(folder)
    return folder


def write_whisper(folder, *, seed=0):
    """A Whisper folder with the real front end and rows of 16 numbers."""
    from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 32}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    _save(WhisperForConditionalGeneration, WhisperConfig(d_model=16, init_std=0.2, **halves), folder, seed)
    WhisperFeatureExtractor().save_pretrained(folder)
    return folder


def _save(model_class, config, folder, seed):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model_class(config).save_pretrained(folder)
