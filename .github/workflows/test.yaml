name: test
on:
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    strategy:
      matrix:
        script: [run, install, arm64]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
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
