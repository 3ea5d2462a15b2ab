# MMAudio and its fine-tune. See docs/models/mmaudio.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - av==18.1.1
      - colorlog==6.12.0
      - einops==0.8.2
      - huggingface-hub==0.36.0
      - librosa==0.11.0
      - numpy==2.4.6
      - omegaconf==2.4.0
      - open-clip-torch==2.32.0
      - requests==2.34.2
      - soundfile==0.14.0
      - soxr==1.2.0
      - timm==1.0.32
      - torch==2.14.1
      - torchdiffeq==0.2.5
      - torchvision==0.29.1
