# sortig itself is not listed: jobs run the copy that the workflow has loaded.
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.14
  - backports.zstd >=1
  - humanfriendly >=10
  - lazy-loader >=0.4
  - llvmlite >=0.45
  - numpy >=2.0
  - nvidia-ml-py >=12.535
  - platformdirs >=4
  - plotly >=6
  - psutil >=5.9
  - python-fastjsonschema >=2.19
  - python-isal >=1.7
  - pyyaml >=6
