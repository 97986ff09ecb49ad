name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.check }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {setup: install, check: lint docs}
          - {setup: models, check: test}
          - {setup: install, check: test-avx2}
          - {setup: wheel-install, check: test-wheel}
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # torch without CUDA's libraries
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install
        run: |
          .ci/system-packages
          make ${{ matrix.setup }}
      - name: Allow a network namespace without root
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check
        run: .ci/offline make --keep-going ${{ matrix.check }}
