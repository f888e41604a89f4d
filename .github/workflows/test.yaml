name: test
on:
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  # Not in .ci/run, since it needs the network and can fail with no change of ours.
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - name: Look for advisories on the crates
        run: |
          conda create --yes --override-channels --channel conda-forge --prefix "$RUNNER_TEMP/tools" cargo-deny
          "$RUNNER_TEMP/tools/bin/cargo-deny" --locked check --config .ci/deny.toml advisories
  test:
    strategy:
      matrix:
        script: [run, install, arm64]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      # The scripts are for Debian, and the node needs to make namespaces.
      - name: Run .ci/${{ matrix.script }}
        env:
          SCRIPT: ${{ matrix.script }}
        run: |
          tools=$RUNNER_TEMP/tools
          conda create --yes --override-channels --channel conda-forge --prefix "$tools" micromamba
          docker run --rm --privileged --volume "$PWD:/src" --volume "$tools:$tools" --workdir /src rust:1.95-bookworm sh -ec "
            ln -s $tools/bin/micromamba /usr/local/bin
            git config --global safe.directory '*'
            rustup component add clippy rustfmt
            .ci/$SCRIPT"
