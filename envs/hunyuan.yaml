# HunyuanVideo-Foley. See docs/models/hunyuan.md, and read its licence first.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - av==18.1.1
      - descript-audiotools==0.7.2
      - diffusers==0.33.1
      - einops==0.8.2
      - huggingface-hub==0.30.2
      - loguru==0.8.0
      - numpy==1.26.4
      - omegaconf==2.4.0
      - soundfile==0.14.0
      - timm==1.0.32
      - torch==2.14.1
      - torchaudio==2.11.1
      - torchvision==0.29.1
      - transformers==4.49.0
