name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the state test builds earlier releases
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Allow the user namespaces in which the tests run kubeadm
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Trust Debian's archive, from which the nodes are built
        run: sudo apt-get update -qq && sudo apt-get install -qq --yes debian-archive-keyring
      - run: .ci/run

  engines:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-engines

  vulnerabilities:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - run: make vulncheck
