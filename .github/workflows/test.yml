name: Test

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
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      REPRLEARN_HUB_TESTS: "1"  # the tests on real corpora are skipped, since the repository holds none
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make install
      - run: make test-fast
      - run: make test
      - uses: actions/upload-artifact@v5
        with:
          name: site
          path: build/site
