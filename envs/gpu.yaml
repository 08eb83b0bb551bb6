# sortig itself is not listed: jobs run the copy that the workflow has loaded.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - backports.zstd >=1
  - cuda-version >=12.0,<13 # runs on the drivers of CUDA 12 and 13
  - cupy >=14
  - llvmlite >=0.45
  - numpy >=2.0
  - nvidia-ml-py >=12.535
  - platformdirs >=4
  - psutil >=5.9
  - python-isal >=1.7
