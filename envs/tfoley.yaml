# T-Foley and its fine-tune. See docs/models/tfoley.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - einops==0.8.2
      - librosa==0.11.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - scipy==1.17.1
      - soundfile==0.14.0
      - torch==2.14.1
      - torchaudio==2.11.1
