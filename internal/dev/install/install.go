// Package install builds the provider into a directory that Terraform and OpenTofu read
// as a filesystem mirror, and the command k8spki into any directory.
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
	name := b.executable("terraform-provider-k8spki_v" + b.Version)
	mirror, err := filepath.Abs(mirror)
	if err != nil {
		return err
	}
	var paths []string
	for _, host := range toolbox.Hosts() {
		paths = append(paths, filepath.Join(mirror, host, "k8spki", "k8spki", b.Version, b.Platform, name))
	}
	if err := b.compile(ctx, ".", paths[0]); err != nil {
		return fmt.Errorf("building the provider: %w", err)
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

// CommandInto builds the command k8spki into a directory, and returns its path.
func (b Build) CommandInto(ctx context.Context, dir string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, b.executable("k8spki")))
	if err != nil {
		return "", err
	}
	if err := b.compile(ctx, "./internal/cmd/k8spki", path); err != nil {
		return "", fmt.Errorf("building the command: %w", err)
	}
	return path, nil
}

func (b Build) executable(name string) string {
	if strings.HasPrefix(b.Platform, "windows_") {
		return name + ".exe"
	}
	return name
}

func (b Build) compile(ctx context.Context, mainPackage, output string) error {
	goos, goarch, _ := strings.Cut(b.Platform, "_")
	// These flags match .goreleaser.yml, and make the same source give the same checksum.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X main.version="+b.Version, "-o", output, mainPackage)
	build.Dir, build.Env = b.Source, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return nil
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
