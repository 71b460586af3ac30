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
          sudo apt-get update && sudo apt-get install --yes rpm
          for archive in dist/*.tar.gz; do packaging/rpm "$archive"; done
          target/dist/hostctl helper > "dist/hostctl-helper-$(uname -m)"
      - name: Install the RPMs on the oldest systems that they are meant for
        if: runner.os == 'Linux'
        run: |
          check() {
            docker run --rm --volume "$PWD:/site:ro" --workdir /site "$1" \
              sh -ec "$2 dist/*.rpm; hostctl check -c example --inventory example/fleet.json"
          }
          check almalinux:9 'dnf install --assumeyes'
          check opensuse/leap:15.6 'zypper --non-interactive install --allow-unsigned-rpm'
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
