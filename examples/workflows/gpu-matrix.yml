# The paper's trained probes, one a GPU runner. Make `dataset` the required check.
name: Dataset on GPUs
on:
  push:
    branches: [main] # fills the cache that pull requests restore
  pull_request:
permissions:
  contents: read

jobs:
  probes:
    runs-on: ${{ vars.GPU_RUNNER }} # each organisation names its own
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: fast, select: "not train:" }
          - { name: crop, select: "train:crop" }
          - { name: scramble-1, select: "train:scramble:1 and not train:scramble:16" }
          - { name: scramble-16, select: "train:scramble:16" }
          - { name: scramble-32, select: "train:scramble:32" }
    steps:
      - uses: actions/checkout@v5
      # `lfs: true` would download every image against the LFS quota in each run.
      - run: git lfs ls-files --long > .git/lfs-files
      - id: lfs
        uses: actions/cache/restore@v5
        with:
          path: .git/lfs/objects
          key: lfs-${{ hashFiles('.git/lfs-files') }}
          restore-keys: lfs-
      - run: git lfs install --local && git lfs pull && git lfs prune
      - if: steps.lfs.outputs.cache-hit != 'true' # saved now, so that a failing gate does not prevent it
        uses: actions/cache/save@v5
        with:
          path: .git/lfs/objects
          key: ${{ steps.lfs.outputs.cache-primary-key }}
      - uses: OWNER/pytest-biasgate@main
        with:
          dataset: data/images
          engine: train
          device: gpu
          name: biasgate-${{ matrix.name }}
          args: -k '${{ matrix.select }}'

  dataset:
    needs: probes
    if: always() # a skipped job would count as a pass
    runs-on: ubuntu-latest
    steps:
      - env:
          RESULT: ${{ needs.probes.result }}
        run: test "$RESULT" = success
