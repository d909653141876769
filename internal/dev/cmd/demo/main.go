// Command demo forms a real control plane with one apply, and then changes it.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/demo"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demo.Run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
