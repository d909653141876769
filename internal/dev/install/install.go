// Package install builds the provider into a directory that Terraform and OpenTofu read
// as a filesystem mirror.
package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

// Platform is this machine's, in Terraform's notation.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Build is one build of the provider.
type Build struct {
	// Source is the directory of the main package.
	Source            string
	Version, Platform string
}

// Into builds the provider, and files it in mirror under the hosts of both engines.
func (b Build) Into(ctx context.Context, mirror string) error {
	goos, goarch, _ := strings.Cut(b.Platform, "_")
	name := "terraform-provider-k8spki_v" + b.Version
	if goos == "windows" {
		name += ".exe"
	}
	mirror, err := filepath.Abs(mirror)
	if err != nil {
		return err
	}
	var paths []string
	for _, host := range toolbox.Hosts() {
		paths = append(paths, filepath.Join(mirror, host, "k8spki", "k8spki", b.Version, b.Platform, name))
	}
	// These flags match .goreleaser.yml, and make the same source give the same checksum.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X main.version="+b.Version, "-o", paths[0], ".")
	build.Dir, build.Env = b.Source, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the provider: %w\n%s", err, text)
	}
	program, err := os.ReadFile(paths[0])
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(paths[1]), 0o755); err != nil {
		return err
	}
	return os.WriteFile(paths[1], program, 0o755)
}

// Version is the tag of the source's commit, or else 0.0.<number of commits>. It rises with
// every commit, so that `terraform init -upgrade` accepts a new build despite the lock file.
func Version(ctx context.Context, source string) string {
	git := func(args ...string) string {
		text, _ := exec.CommandContext(ctx, "git", append([]string{"-C", source}, args...)...).Output()
		return strings.TrimSpace(string(text))
	}
	if tag := git("describe", "--tags", "--exact-match", "--match", "v[0-9]*"); tag != "" {
		return strings.TrimPrefix(tag, "v")
	}
	if count := git("rev-list", "--count", "HEAD"); count != "" {
		return "0.0." + count
	}
	return "0.0.1"
}
