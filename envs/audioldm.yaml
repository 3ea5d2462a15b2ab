# AudioLDM and its fine-tune. See docs/models/audioldm.md.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - diffusers==0.43.0
      - numpy==2.4.6
      - soundfile==0.14.0
      - torch==2.14.1
      - transformers==5.27.1
