# Checks a Salt tree on each pull request, and shows what it changes for each minion.
# It expects `hostctl` on the runner's PATH, and the fleet's grains in fleet.json.
name: hostctl
on: pull_request
permissions:
  # Uploading SARIF needs this in a private repository.
  actions: read
  contents: read
  security-events: write
jobs:
  fleet:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge commit, and its first parent, which is the base.
          fetch-depth: 2
      - run: hostctl check --inventory fleet.json --stand-in-secrets --out sarif > hostctl.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: hostctl.sarif
      - if: ${{ !cancelled() }}
        # Status 1 only says that something changes.
        run: hostctl diff HEAD^ --inventory fleet.json --stand-in-secrets --out markdown >> "$GITHUB_STEP_SUMMARY" || test $? = 1
