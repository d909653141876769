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
	silenceUnreadLogs()
	tuneCollector()
	var options []tf6server.ServeOpt
	if *attach {
		options = append(options, tf6server.WithManagedDebug())
	}
	server := func() tfprotov6.ProviderServer { return provider.New(version, time.Now) }
	if err := tf6server.Serve(provider.Address, server, options...); err != nil {
		log.Fatal(err)
	}
}

// silenceUnreadLogs turns the SDK's logging off unless the user asked for logs. By default it
// writes a trace of every attribute, which Terraform parses only to throw it away.
func silenceUnreadLogs() {
	for _, name := range []string{"TF_LOG", "TF_LOG_PROVIDER", "TF_LOG_SDK"} {
		if os.Getenv(name) != "" {
			return
		}
	}
	_ = os.Setenv("TF_LOG_SDK", "off")
}

// tuneCollector trades some memory for time, unless the user has set the balance. The provider
// keeps only a few megabytes alive, so by default it would collect after every few calls.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(500)
		debug.SetMemoryLimit(80 << 20)
	}
}
