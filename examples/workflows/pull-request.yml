# A required check for images kept in Git LFS. Replace OWNER with the account that hosts the action.
# There is no `paths:` filter, because a skipped required check blocks the merge. Unchanged data is cheap.
name: Dataset
on:
  push:
    branches: [main] # fills the cache that pull requests restore
  pull_request:
permissions:
  contents: read

jobs:
  biasgate:
    runs-on: ubuntu-latest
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
