name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . && python -m pytest_biasgate.demo demo
      - uses: ./
        with:
          dataset: demo/fair
          name: fair
      - id: faulty
        uses: ./
        continue-on-error: true
        with:
          dataset: demo/two-cameras
          name: two-cameras
          html: true
      - name: The fault was caught
        env:
          VERDICT: ${{ steps.faulty.outputs.verdict }}
        run: test "$VERDICT" = biased
