# FoleyCrafter. See docs/models/foleycrafter.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - decord==0.6.0
      - diffusers==0.25.1
      - einops==0.8.2
      - huggingface-hub==0.25.2
      - matplotlib==3.11.2
      - moviepy==1.0.3
      - numpy==1.26.4
      - pydub==0.25.1
      - scipy==1.17.1
      - soundfile==0.14.0
      - torch==2.14.1
      - torchaudio==2.11.1
      - torchvision==0.29.1
      - transformers==4.30.2
