// Command tools gets the programs that are named, and prints their paths, one a line.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

func main() {
	log.SetFlags(0)
	paths, err := toolbox.Require(os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Join(paths, "\n"))
}
