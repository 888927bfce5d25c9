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
        with:
          lfs: true
      - uses: OWNER/pytest-biasgate@main
        with:
          dataset: data/images
