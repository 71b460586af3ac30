name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: cargo fmt --all --check
      - run: cargo test --release --workspace --locked
      - run: cargo clippy --release --workspace --all-targets --locked -- --deny warnings

  # Whoever installs hostctl runs the committed Wasm, so it must be what the sources give.
  guests:
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: guests
          create-args: --channel conda-forge rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
          init-shell: none
      - run: HOSTCTL_GUEST_TOOLCHAIN="$MAMBA_ROOT_PREFIX/envs/guests" cargo xtask guests --check
