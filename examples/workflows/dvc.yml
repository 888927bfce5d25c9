# Images pulled with DVC. Git cannot tell which are new, so the base branch's file list does. Keep it current with:
#   find data/images -type f -exec sha256sum {} + | sort -k2 > data/images.sha256
name: Dataset
on: pull_request
permissions:
  contents: read

jobs:
  biasgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: pipx run --spec 'dvc[s3]' dvc pull data/images
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - run: git show "origin/$GITHUB_BASE_REF:data/images.sha256" > base.sha256
      - uses: OWNER/pytest-biasgate@main
        with:
          dataset: data/images
          since: base.sha256
