// Command install puts the provider where Terraform and OpenTofu find it without any CLI
// configuration: in the user's plugin directory, or with -vendor in one configuration's.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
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
