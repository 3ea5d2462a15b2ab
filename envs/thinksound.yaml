# ThinkSound. See docs/models/thinksound.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - alias-free-torch==0.0.6
      - av==18.1.1
      - descript-audio-codec==1.0.0
      - k-diffusion==0.1.1.post1
      - numpy==1.26.4
      - omegaconf==2.4.0
      - protobuf==3.19.6  # descript-audiotools refuses 3.20
      - sentencepiece==0.1.99  # later releases cannot read a T5 vocabulary with this protobuf
      - setuptools==80.9.0  # k-diffusion reaches pkg_resources
      - soundfile==0.14.0
      - timm==1.0.32
      - torch==2.14.1
      - torchaudio==2.11.1
      - torchvision==0.29.1
      - transformers==4.52.3
      - vector-quantize-pytorch==1.9.14
      - wandb==0.25.0  # imported by k-diffusion; later releases refuse this protobuf
