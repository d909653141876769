// Command install puts the provider where Terraform and OpenTofu find it without any CLI
// configuration: in the user's plugin directory, or with -vendor in one configuration's.
// Without -vendor it installs the command k8spki too.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
)

// hcpPlatform is where HCP Terraform runs.
const hcpPlatform = "linux_amd64"

func main() {
	log.SetFlags(0)
	vendor := flag.String("vendor", "", "the directory of a configuration to vendor the provider into")
	flag.Parse()
	if err := run(context.Background(), *vendor); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, vendor string) error {
	mirror, err := pluginDirectory(vendor)
	if err != nil {
		return err
	}
	platforms := []string{install.Platform}
	if vendor != "" {
		platforms = slices.Compact(append(platforms, hcpPlatform))
	}
	version := install.Version(ctx, checkout.Path())
	for _, platform := range platforms {
		if err := (install.Build{Source: checkout.Path(), Version: version, Platform: platform}).Into(ctx, mirror); err != nil {
			return err
		}
		fmt.Printf("Installed k8spki/k8spki %s for %s in %s\n", version, platform, mirror)
	}
	fmt.Println("In a configuration that used an earlier build, run `terraform init -upgrade`.")
	if vendor != "" {
		return nil
	}
	return installCommand(ctx, install.Build{Source: checkout.Path(), Version: version, Platform: install.Platform})
}

// installCommand puts it into $GOBIN, or else where XDG has a user's programs.
func installCommand(ctx context.Context, build install.Build) error {
	dir := os.Getenv("GOBIN")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		dir = filepath.Join(home, ".local", "bin")
	}
	path, err := build.CommandInto(ctx, dir)
	if err != nil {
		return err
	}
	fmt.Println("Installed the command", path)
	if found, _ := exec.LookPath("k8spki"); found != path {
		fmt.Printf("To run it by its name, put %s first on your PATH.\n", dir)
	}
	return nil
}

func pluginDirectory(vendor string) (string, error) {
	switch {
	case vendor != "":
		if info, err := os.Stat(vendor); err != nil || !info.IsDir() {
			return "", fmt.Errorf("%s is not a directory; give the absolute path of the configuration's root module", vendor)
		}
		return filepath.Join(vendor, "terraform.d", "plugins"), nil
	case runtime.GOOS == "windows":
		data, err := os.UserConfigDir()
		return filepath.Join(data, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d", "plugins"), err
}
