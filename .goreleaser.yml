# The assets that the Terraform and OpenTofu registries expect of a release.
version: 2
project_name: terraform-provider-k8spki

builds:
  - &build
    id: provider
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    env: [CGO_ENABLED=0]
    # As in internal/dev/install.
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    hooks:
      # So that dist/ holds every file that SHA256SUMS lists.
      post: cp terraform-registry-manifest.json dist/{{ .ProjectName }}_{{ .Version }}_manifest.json
  # It shares the provider's archive, in which Terraform finds the provider by its name.
  - <<: *build
    id: command
    binary: k8spki
    main: ./internal/cmd/k8spki
    hooks: {}

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - CHANGELOG.md
      # The module must match the provider, so an archive is enough to start with.
      - { src: examples/modules/cluster/*.tf, dst: modules/cluster, strip_parent: true }

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

# A detached, binary signature, except of a snapshot. The Terraform registry takes RSA and DSA
# keys, and no ECC.
signs:
  - artifacts: checksum
    cmd: env
    args:
      - "{{ if .IsSnapshot }}true{{ else }}gpg{{ end }}"
      - --batch
      - "--local-user={{ if not .IsSnapshot }}{{ .Env.GPG_FINGERPRINT }}{{ end }}"
      - --output=${signature}
      - --detach-sign
      - ${artifact}

release:
  footer: CHANGELOG.md, in the repository and in each archive, says what changed and how to upgrade.
  extra_files: *manifest

# Terraform installs a pre-release only where a configuration names its exact version.
snapshot:
  version_template: "{{ incpatch .Version }}"

changelog:
  disable: true
