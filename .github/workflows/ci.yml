name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 4 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        stages:
          - test lint old_x86 python
          - datafusion
          - gate
          - aarch64 i686 loom address_sanitizer thread_sanitizer
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run ${{ matrix.stages }}

  perf:
    if: github.event_name == 'push' || github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # The gate names each file by a hash of its inputs, so restoring any earlier cache is safe.
      - uses: actions/cache@v4
        with:
          path: target/perf/counts
          key: perf-counts-${{ github.sha }}
          restore-keys: perf-counts-
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/.crates.toml
            ~/.cargo/.crates2.json
            ~/.cargo/bin/iai-callgrind-runner
            target/perf/build
          key: perf-build-${{ hashFiles('Cargo.lock', 'rust-toolchain.toml', '.ci/tools.sh') }}
      - shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        # The first push of a branch names a base of zeros.
        run: .ci/perf "$([[ $BASE =~ ^0+$ ]] || echo "$BASE")" | tee "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: counts
          path: target/perf/report.json

  # The same source, compiled by the newest stable compiler and by the pinned one.
  perf-stable:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: target/perf/counts
          key: perf-counts-${{ github.sha }}
      - shell: bash
        run: |
          rustup toolchain install --no-self-update
          rustup toolchain install stable --profile minimal --no-self-update
          pinned=$(rustup show active-toolchain | cut --delimiter=' ' --fields=1)
          .ci/perf HEAD --toolchain stable --base-toolchain "$pinned" | tee "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: counts
          path: target/perf/report.json

  windows:
    if: github.event_name != 'schedule'
    runs-on: windows-latest
    steps:
      # Tests compare checked-in files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install --no-self-update
      - run: cargo test --locked --package cuckoo-simd --package cuckoo-simd-arrow --package cuckoo-simd-cli

  macos:
    if: github.event_name != 'schedule'
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --no-self-update
      - run: cargo test --locked --package cuckoo-simd --package cuckoo-simd-arrow --package cuckoo-simd-cli
