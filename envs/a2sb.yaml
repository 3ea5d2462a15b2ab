# A2SB and its fine-tune. See docs/models/a2sb.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - einops==0.8.2
      - numpy==2.4.6
      - pyyaml==6.0.5
      - rotary-embedding-torch==0.9.2
      - scipy==1.17.1
      - soundfile==0.14.0
      - torch==2.14.1
      - torchaudio==2.11.1
      - tqdm==4.70.2
