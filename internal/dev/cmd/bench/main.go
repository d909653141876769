// Command bench compares the cluster module with hashicorp/tls and with Terraform's floor.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/bench"
)

func main() {
	log.SetFlags(0)
	var options bench.Options
	sizes := flag.String("workers", "3,3rsa,100,1000compact",
		`the numbers of workers; after one, in this order, "rsa" means RSA-2048 keys, "remote" an http backend, "compact" only the two forms of the module that have no instance for each worker, and "nodes" only keys_on_nodes`)
	flag.IntVar(&options.Runs, "runs", 3, "how often to measure each size of up to 100 workers")
	flag.DurationVar(&options.Cap, "cap", 5*time.Minute, "the longest that one command may take")
	flag.Parse()
	for size := range strings.SplitSeq(*sizes, ",") {
		size, onNodes := strings.CutSuffix(size, "nodes")
		size, compact := strings.CutSuffix(size, "compact")
		size, remote := strings.CutSuffix(size, "remote")
		count, rsa := strings.CutSuffix(size, "rsa")
		workers, err := strconv.Atoi(count)
		if err != nil || workers < 1 || options.Runs < 1 {
			log.Fatal("give -workers as in 3,3rsa,100, and -runs of at least 1")
		}
		options.Sizes = append(options.Sizes, bench.Size{Workers: workers, RSA: rsa, Remote: remote, CompactOnly: compact, OnNodesOnly: onNodes})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench.Run(ctx, os.Stdout, options)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
