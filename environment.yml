# conda supplies Python. The libraries come from pyproject.toml, at the versions in constraints.txt.
name: ppfm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -c constraints.txt
      - -e .[test]
