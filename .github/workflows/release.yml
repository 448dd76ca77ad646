name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  packages:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes gh python3-venv
      - run: package/build && package/check
      - run: test "drover ${GITHUB_REF_NAME#v}" = "$(target/release/drover --version)"
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes target/packages/*
        env:
          GH_TOKEN: ${{ github.token }}
