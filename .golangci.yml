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
      # Only the provider's own packages are barred from the clock and from printing. Connections need deadlines.
      - { path: "^main.go$|^internal/(cmd|dev|e2e|remote)/|_test.go$", linters: [forbidigo] }
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '^time\.(Now|Since|Until)$', msg: take the time as a parameter }
        - { pattern: '^(fmt\.Print.*|print|println)$', msg: output could carry a key }
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports point down the list in CONTRIBUTING.md. Each package may import those that its rule allows.
    depguard:
      rules:
        shipped:
          files: ["**/internal/**/*.go", "!**/internal/dev/**", "!**/internal/e2e/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/k8spki/terraform-provider-k8spki/internal/dev, desc: it is not shipped }
        offline:
          files: ["**/internal/**/*.go", "!**/internal/{cmd,remote}/**", "!**/internal/dev/**", "!**/internal/e2e/**", "!$test"]
          list-mode: lax
          allow: [net/netip, net/url]
          deny:
            - { pkg: os, desc: only package remote uses files and processes }
            - { pkg: net/, desc: only package remote uses the network }
        core:
          files: ["**/internal/**/*.go", "!**/internal/provider/**", "!**/internal/dev/**", "!**/internal/e2e/**", "!$test"]
          list-mode: lax
          allow: [github.com/hashicorp/vault/api, github.com/hashicorp/hcl/v2]
          deny:
            - { pkg: github.com/hashicorp, desc: only package provider knows Terraform }
        remote:
          files: ["**/internal/remote/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/k8spki/terraform-provider-k8spki/internal/remote
            - github.com/k8spki/terraform-provider-k8spki/internal/rollout
            - &workload github.com/k8spki/terraform-provider-k8spki/internal/workload
            - &kube github.com/k8spki/terraform-provider-k8spki/internal/kube$
            - &etcd github.com/k8spki/terraform-provider-k8spki/internal/etcd
            - &change github.com/k8spki/terraform-provider-k8spki/internal/change
            - &node github.com/k8spki/terraform-provider-k8spki/internal/node
            - &cluster github.com/k8spki/terraform-provider-k8spki/internal/cluster
            - &manifest github.com/k8spki/terraform-provider-k8spki/internal/manifest
            - &kubeadm github.com/k8spki/terraform-provider-k8spki/internal/kubeadm
            - &bundle github.com/k8spki/terraform-provider-k8spki/internal/bundle
            - &layout github.com/k8spki/terraform-provider-k8spki/internal/layout
            - &credential github.com/k8spki/terraform-provider-k8spki/internal/credential
            - &kubeconfig github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig
            - &token github.com/k8spki/terraform-provider-k8spki/internal/token
            - &profile github.com/k8spki/terraform-provider-k8spki/internal/profile
            - &encryption github.com/k8spki/terraform-provider-k8spki/internal/encryption
            - &revocation github.com/k8spki/terraform-provider-k8spki/internal/revocation
            - &pki github.com/k8spki/terraform-provider-k8spki/internal/pki
            - &input github.com/k8spki/terraform-provider-k8spki/internal/input
            - &renewal github.com/k8spki/terraform-provider-k8spki/internal/renewal
            - &userdata github.com/k8spki/terraform-provider-k8spki/internal/userdata
            - &poll github.com/k8spki/terraform-provider-k8spki/internal/poll
            - &yamldoc github.com/k8spki/terraform-provider-k8spki/internal/yamldoc
          deny: &ours
            - { pkg: github.com/k8spki, desc: imports point down }
        # The provider starts five times in a plan, and needs none of this.
        provider:
          files: ["**/internal/{provider,rollout}/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/spf13, desc: only the command needs it }
            - { pkg: github.com/hashicorp/hcl/v2, desc: only the command needs it }
            - { pkg: github.com/k8spki/terraform-provider-k8spki/examples, desc: only the command needs it }
            - { pkg: github.com/k8spki/terraform-provider-k8spki/internal/adopt, desc: only the command needs it }
            - { pkg: &audit github.com/k8spki/terraform-provider-k8spki/internal/audit, desc: only the command needs it }
        adopt:
          files: ["**/internal/{adopt,audit}/**", "!$test"]
          list-mode: lax
          allow: [*audit, *kube, *etcd, *change, *node, *cluster, *kubeadm, *layout, *kubeconfig, *profile, *pki, *input, *renewal, *poll, *yamldoc]
          deny: *ours
        rollout:
          files: ["**/internal/rollout/**", "!$test"]
          list-mode: lax
          allow: [*workload, *kube, *etcd, *change, *node, *encryption, *revocation, *cluster, *manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        workload:
          files: ["**/internal/workload/**", "!$test"]
          list-mode: lax
          allow: [*kube, *etcd, *change, *node, *cluster, *manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        kube:
          files: ["**/internal/{kube,etcd}/**", "!$test"]
          list-mode: lax
          allow: [*change, *node, *cluster, *manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        change:
          files: ["**/internal/change/**", "!$test"]
          list-mode: lax
          allow: [*node, *encryption, *revocation, *cluster, *manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        node:
          files: ["**/internal/node/**", "!$test"]
          list-mode: lax
          allow: [*cluster, *manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          allow: [*manifest, *kubeadm, *bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        manifest:
          files: ["**/internal/{manifest,kubeadm}/**", "!$test"]
          list-mode: lax
          allow: [*bundle, *layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        bundle:
          files: ["**/internal/bundle/**", "!$test"]
          list-mode: lax
          allow: [*layout, *credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        layout:
          files: ["**/internal/layout/**", "!$test"]
          list-mode: lax
          allow: [*credential, *kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        credential:
          files: ["**/internal/credential/**", "!$test"]
          list-mode: lax
          allow: [*kubeconfig, *token, *profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        kubeconfig:
          files: ["**/internal/{kubeconfig,token}/**", "!$test"]
          list-mode: lax
          allow: [*profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        hardening:
          files: ["**/internal/{encryption,revocation}/**", "!$test"]
          list-mode: lax
          allow: [*profile, *pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        profile:
          files: ["**/internal/profile/**", "!$test"]
          list-mode: lax
          allow: [*pki, *input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        pki:
          files: ["**/internal/pki/**", "!$test"]
          list-mode: lax
          allow: [*input, *renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        input:
          files: ["**/internal/input/**", "!$test"]
          list-mode: lax
          allow: [*renewal, *userdata, *poll, *yamldoc]
          deny: *ours
        renewal:
          files: ["**/internal/{renewal,userdata,poll,yamldoc}/**", "!$test"]
          list-mode: lax
          deny: *ours
