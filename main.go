// Command terraform-provider-k8spki serves the k8spki provider to Terraform or OpenTofu.
package main

import (
	"flag"
	"log"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

// version is set by the linker in a release.
var version = "dev"

func main() {
	attach := flag.Bool("debug", false, "run for a debugger, and print how Terraform can attach")
	flag.Parse()
	tuneCollector()
	var options []tf6server.ServeOpt
	if *attach {
		options = append(options, tf6server.WithManagedDebug())
	}
	server := provider.New(version, time.Now)
	if !logsAreRead() {
		// By default the SDK writes a trace of every attribute, which Terraform parses only to throw it away.
		_ = os.Setenv("TF_LOG_SDK", "off")
		server = provider.Unlogged(server)
	}
	if err := tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return server }, options...); err != nil {
		log.Fatal(err)
	}
}

// logsAreRead reports whether the user has asked for logs.
func logsAreRead() bool {
	return os.Getenv("TF_LOG")+os.Getenv("TF_LOG_PROVIDER")+os.Getenv("TF_LOG_SDK") != ""
}

// tuneCollector trades some memory for time, unless the user has set the balance. The provider
// keeps only a few megabytes alive, so by default it would collect after every few calls.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(500)
		debug.SetMemoryLimit(80 << 20)
	}
}
