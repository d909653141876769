// Command terraform-provider-k8spki serves the k8spki provider to Terraform or OpenTofu.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

// version is set by the linker in a release.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "run for a debugger, and print how Terraform can attach")
	flag.Parse()
	silenceUnreadLogs()
	options := providerserver.ServeOpts{Address: provider.Address, Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version, time.Now), options); err != nil {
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
