# Images pulled with DVC. Git cannot tell which are new, so the base branch's file list does. Keep it current with:
#   find -L data/images -type f -exec sha256sum {} + | sort -k2 > data/images.sha256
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
          fetch-depth: 2 # a pull request is checked out as a merge, whose first parent is the base
      - run: pipx run --spec 'dvc[s3]' dvc pull data/images
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - if: github.event_name == 'pull_request'
        run: git show HEAD^1:data/images.sha256 > base.sha256
      - uses: OWNER/pytest-biasgate@main
        with:
          dataset: data/images
          since: ${{ github.event_name == 'pull_request' && 'base.sha256' || '' }}
