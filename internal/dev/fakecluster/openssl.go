package fakecluster

import (
	"os"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Starting openssl, and finding an RSA key, would be half the time of a test with keys on nodes.
// Package node tests its scripts with the real program.

// openssl does the most frequent uses. Any other, and any failure, is left to the real one.
func (c *Cluster) openssl(args []string) output {
	switch command := strings.Join(args, " "); {
	case command == "genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048":
		return output{stdout: fixture.PKCS8(nthRSAKey(c.rsaKeys.Add(1)))}
	case strings.HasPrefix(command, "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "):
		if os.WriteFile(args[len(args)-1], []byte(fixture.PKCS8(fixture.Key())), 0o600) == nil {
			return output{}
		}
	case strings.HasPrefix(command, "pkey -pubout -passin pass: -in "):
		text, _ := os.ReadFile(args[len(args)-1])
		if key, err := pki.ParseKey(string(text)); err == nil {
			return output{stdout: fixture.Must(pki.EncodePublicKeys(key.Public()))}
		}
	}
	return output{status: 1}
}

// nthRSAKey is shared by all clusters of a test binary. Each counts for itself, and so gets no key twice.
var nthRSAKey = remembered(func(int64) pki.Key { return fixture.Must(pki.RSA2048.Generate()) })
