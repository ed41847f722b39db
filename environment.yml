# For `make reproduce ENV=active`. The numerical packages are pinned as close to constraints.txt as conda-forge allows.
name: cvxreg
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - clarabel=0.11.1
  - cvxpy=1.9.2
  - numpy=2.4
  - pandas=3.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - cloudpickle
  - joblib
  - make
  - pooch
  - tabulate
  - threadpoolctl
  - tqdm
