version: "2"

run:
  timeout: 15m

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/k8spki]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - forcetypeassert
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  exclusions:
    rules:
      # Only the provider's own packages are barred from the clock and from printing.
      - { path: "^main.go$|^internal/(dev|e2e)/|_test.go$", linters: [forbidigo] }
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '^time\.(Now|Since|Until)$', msg: take the time as a parameter }
        - { pattern: '^(fmt\.Print.*|print|println)$', msg: output could carry a key }
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports point down the list in CONTRIBUTING.md. Each rule allows what is named in it.
    depguard:
      rules:
        shipped:
          files: ["**/internal/**/*.go", "!**/internal/dev/**", "!**/internal/e2e/**", "!$test"]
          list-mode: lax
          allow: [net/netip, net/url]
          deny:
            - { pkg: github.com/k8spki/terraform-provider-k8spki/internal/dev, desc: it is not shipped }
            - { pkg: os, desc: the provider uses no files }
            - { pkg: net/, desc: the provider uses no network }
        core:
          files: ["**/internal/**/*.go", "!**/internal/provider/**", "!**/internal/dev/**", "!**/internal/e2e/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/hashicorp, desc: only package provider knows Terraform }
            - { pkg: github.com/k8spki/terraform-provider-k8spki/internal/provider, desc: imports point down }
        bundle:
          files: ["**/internal/bundle/*.go", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/k8spki/terraform-provider-k8spki/internal/manifest, desc: imports point down }
        credentials:
          files: ["**/internal/{kubeconfig,token}/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/k8spki/terraform-provider-k8spki/internal/profile
            - github.com/k8spki/terraform-provider-k8spki/internal/pki
            - github.com/k8spki/terraform-provider-k8spki/internal/renewal
          deny: &ours
            - { pkg: github.com/k8spki, desc: imports point down }
        profile:
          files: ["**/internal/profile/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/k8spki/terraform-provider-k8spki/internal/pki
            - github.com/k8spki/terraform-provider-k8spki/internal/renewal
          deny: *ours
        pki:
          files: ["**/internal/pki/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/k8spki/terraform-provider-k8spki/internal/renewal]
          deny: *ours
        leaves:
          files: ["**/internal/{renewal,userdata}/*.go", "!$test"]
          list-mode: lax
          deny: *ours
