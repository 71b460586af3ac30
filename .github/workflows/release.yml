name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu, since a program needs a C library at least as new as its builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - if: runner.os == 'macOS'
        run: echo "$(brew --prefix gnu-tar)/libexec/gnubin" >> "$GITHUB_PATH"
      - run: packaging/archive
      - run: target/dist/hostctl check -c example --inventory example/fleet.json
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      - run: packaging/python
      - if: runner.os == 'Linux'
        run: |
          packaging/deb
          target/dist/hostctl helper > "dist/hostctl-helper-$(uname -m)"
      - if: matrix.runner == 'ubuntu-22.04'
        run: pip wheel --no-deps --wheel-dir dist ./adapter ./guest-sdk/python
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sums=$(sha256sum -- *)
          echo "$sums" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
