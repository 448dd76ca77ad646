name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    timeout-minutes: 45
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: apt-get update && apt-get install --yes python3-venv && rustup component add clippy rustfmt
      # Proxmox's schemas and test vectors are not ours to keep here. The variable is the URL of a tarball of `shared`.
      - run: curl --fail --location "$SHARED_URL" | tar -C .. -xz
        env:
          SHARED_URL: ${{ vars.SHARED_URL }}
      - run: .ci/run
