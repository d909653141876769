# One set of build flags for tests, tools and releases, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath $(filter-out -trimpath,$(shell go env GOFLAGS))

# Prints the path of each program that is named, installing it into .tools if need be.
TOOLS := go run ./internal/dev/cmd/tools
TEST_TOOLS := terraform terraform@oldest tofu etcd kube-apiserver kube-apiserver@oldest kube-controller-manager kube-scheduler kubeadm kubectl \
	cloud-init shellcheck vault goreleaser openssl git unshare ip flock bash script ssh curl jq \
	terraform-provider-tls terraform-provider-kubernetes terraform-provider-aws

# Cluster API's library has a module of its own, so that the provider's stays light.
MODULES := . internal/e2e/clusterapi

# The build tags of the tests that have targets of their own.
TAGS := load,nodes,controllers

# The names of the tests that `make test` leaves to `make test-long`, by what they do: build a release, follow the
# manual or an example, or repeat a scenario with a fault at each step or with seeded faults.
LONG := Release|Runbook|Demo|Example|Destinations|Kill|WhereverAnApplyStops|AlwaysTrust|NoSequenceOfEdits

.PHONY: demo test test-long test-engines test-load test-nodes test-controllers install vendor bench bench-rollout bench-check fuzz lint vet docs check-docs snapshot release vulncheck tools

demo: ## Form a real control plane on loopback, whose node makes its own keys
	@go run ./internal/dev/cmd/demo

# Terraform spends a fifth of a short run collecting garbage.
test test-long test-engines: export GOGC := 400
GO_TEST := go test -vet=off -count=1 -timeout=40m -p=2 -parallel=3

test: tools ## Run the tests, but for those of the next five targets
	$(GO_TEST) -skip='$(LONG)' ./...

test-long: tools ## Run the tests of releases, of the manual's steps and examples, and the sweeps of faults
	$(GO_TEST) -run='$(LONG)' ./...
	cd internal/e2e/clusterapi && $(GO_TEST) ./...

test-engines: tools ## Run under both Terraform and OpenTofu the tests that those two run under one
	K8SPKI_BOTH_ENGINES=1 $(GO_TEST) ./internal/provider ./internal/e2e

test-load: ## Renew and rotate three control planes on loopback, while a client reads and writes
	go test -tags=load -count=1 -timeout=30m -v -run=WithoutAnOutage ./internal/e2e

test-nodes: ## Run the tests on real kubeadm nodes, as root; RUN picks some by name
	go test -tags=nodes -count=1 -timeout=8h -v -run="$$RUN" ./internal/e2e/nodes

test-controllers: tools ## Build Kamaji's and kubefed's real controllers, and run the examples against them
	go test -tags=controllers -count=1 -timeout=1h -v -run="$$RUN" ./internal/e2e/controllers

install: ## Install the provider for this user's Terraform and OpenTofu, and the command k8spki
	@go run ./internal/dev/cmd/install

vendor: ## Put the provider into a configuration, for HCP Terraform: make vendor DIR=/path/to/configuration
	@test -n "$$DIR" || { echo "name the configuration: make vendor DIR=/path/to/configuration" >&2; exit 1; }
	@go run ./internal/dev/cmd/install -vendor "$$DIR"

bench: ## Compare the module with hashicorp/tls; pass flags in BENCH
	@go run ./internal/dev/cmd/bench $(BENCH)

bench-rollout: tools ## Time a rollout of 500 workers, a rotation's plan with 10,000 pods, and the rewrite of 10,000 Secrets
	go test -p=1 -run='^$$' -bench='Rollout|Plan|Rewrite' -benchtime=1x -timeout=1h ./internal/dev/bench ./internal/workload ./internal/rollout

bench-check: ## Time `k8spki check` of 500 hosts that take a second each
	go test -run='^$$' -bench=Check -benchtime=1x ./internal/cmd/k8spki

FUZZTIME := 30s
fuzz: ## Fuzz each parser for FUZZTIME
	for target in input/FuzzParseNames input/FuzzParseSANs pki/FuzzParsePEM pki/FuzzParseDER input/FuzzParseDuration userdata/FuzzCloudConfig node/FuzzParseAnswer; do \
		go test ./internal/$${target%/*} -run='^$$' -fuzz=$${target#*/} -fuzztime=$(FUZZTIME) -fuzzminimizetime=1x || exit; done

# The linter's cache holds paths, so one shared with another checkout would report that one's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: ## Lint the Go code, the workflows, the scripts and the examples
	linter=$$($(TOOLS) golangci-lint) && for module in $(MODULES); do (cd $$module && "$$linter" run --build-tags=$(TAGS)) || exit; done
	linter=$$($(TOOLS) actionlint) && "$$linter"
	linter=$$($(TOOLS) shellcheck) && "$$linter" .ci/run internal/dev/lab/scripts/*.sh internal/dev/fakecluster/*.sh internal/kubeadm/script/*.sh examples/*/*.sh \
		&& cd internal/node/shell && "$$linter" --external-sources --check-sourced apply.sh join.sh keys.sh lease.sh observe.sh put.sh renew.sh request.sh rewrite.sh secret.sh stored.sh
	terraform=$$($(TOOLS) terraform) && TF_CLI_CONFIG_FILE=/dev/null "$$terraform" fmt -check -diff -recursive examples internal

vet: ## Type-check all code, tests too
	for module in $(MODULES); do (cd $$module && go vet -tags=$(TAGS) ./...) || exit; done

DOCS := docs
docs: ## Generate docs/ from the schemas, the module, templates/ and examples/
	terraform=$$($(TOOLS) terraform) && PATH="$$(dirname "$$terraform"):$$PATH" TF_CLI_CONFIG_FILE=/dev/null CHECKPOINT_DISABLE=1 \
		go run github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0 generate --provider-name k8spki --rendered-website-dir $(DOCS) >/dev/null
	go run ./internal/dev/cmd/reference >$(DOCS)/guides/module-reference.md

check-docs: ## Fail if docs/ is not what `make docs` generates
	rm -rf .tools/docs && $(MAKE) docs DOCS=.tools/docs && diff -ru docs .tools/docs

snapshot: ## Build the release archives for every platform into dist/, unsigned
	goreleaser=$$($(TOOLS) goreleaser) && "$$goreleaser" release --snapshot --clean

release: ## Build, sign and publish the tagged commit; the release workflow runs this
	goreleaser=$$($(TOOLS) goreleaser) && "$$goreleaser" release --clean

vulncheck: ## Check the dependencies against the Go vulnerability database
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...

tools:
	@$(TOOLS) $(TEST_TOOLS) >/dev/null
