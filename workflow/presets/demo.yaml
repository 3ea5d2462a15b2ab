# A study that runs as shipped: offline, on a CPU. Every key is listed in docs/config.md.
output: results  # relative paths start at this file's folder
seed: 0

variation:
  # Or {kind: esc, path: data/ESC-50}, or {kind: folder, path: my-sound-bank}; `tasks` then needs their class names.
  dataset: {kind: synthetic, clips_per_class: 14}
  variants: 10
  # `texture` needs no weights. Without these two lines you get the paper's scorers, imagebind and vggish.
  embedder: texture
  fad_embedder: texture
  models:
    jitter: {kind: jitter}      # random pitch, gain, filter and timing, as in a game engine
    granular: {kind: granular}  # grains of the class's training clips, under the reference's envelope
    # theirs: {kind: folder, path: outputs/theirs}  # made elsewhere, named <reference>_seed<N>.wav
    # mine: {kind: "my_module:MyGenerator"}         # see docs/own-model.md
    crossfade: {kind: crossfade}            # morphs
    autoregressive: {kind: autoregressive}  # inpaints
    effects: {kind: effects}                # edits
  tasks:  # each is entered by the models that can; see docs/tasks.md
    morphing: {kind: morph, targets: {rain: laser, engine: glass}, strengths: [0.2, 0.5, 0.8], variants: 3}
    inpainting: {kind: inpaint, classes: [rain, engine], variants: 3}
    editing: {kind: edit, classes: [rain, engine], variants: 3}

physics:
  datasets:
    synthetic: {kind: synthetic}  # or {kind: flatsounds, metadata: physics_verified.json, videos: my-videos}
    # timing: {kind: synthetic, benchmark: single}
  seeds: 3  # the benchmark takes 10
  # A constant stands in for CLAP, which needs weights: every sound counts as fitting its caption equally well.
  # Without this line you get the benchmark's model, laion/larger_clap_general.
  clap: constant:0.6
  models:
    pixels: {kind: pixels}  # finds the hits in the picture, and the material in the caption

cluster:  # used with --profile slurm
  cpu_partition: cpu
  gpu_partition: gpu
  gres: gpu:a100:1
  # account: my-lab
