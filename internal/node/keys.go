package node

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// OwnKeysRecord lists the Pins of the keys that the machine made itself, one on each line.
const OwnKeysRecord = RecordDir + "/own-keys"

// PublicHalf is that of a key in Questions.PrivateKeys. It is nil for a file that is missing or damaged.
func (s *State) PublicHalf(path string) crypto.PublicKey {
	key, _ := pki.ParsePublicKey(s.halves[path])
	return key
}

// KeyOrder is a key for a machine to make, and the certificate that it is for.
type KeyOrder struct {
	Algorithm pki.Algorithm
	Spec      pki.Spec
}

// KeyWrite is a file that holds a key which the machine has made. A kubeconfig has the key in base64,
// between Before and After. Without those, the file is the key alone.
type KeyWrite struct {
	userdata.File
	// Key is the index of its KeyOrder.
	Key           int
	Before, After string
}

// KeysScript has a machine make keys, and print an answer that ParseKeys reads. The keys wait in memory, under
// the name batch, for the Orders with that KeyBatch. Any earlier batch is discarded, so no orders only do that.
func KeysScript(batch string, orders []KeyOrder) string {
	var (
		given shellText
		rows  []string
	)
	for i, order := range orders {
		kind, option := opensslKey(order.Algorithm)
		rows = append(rows, words(strconv.Itoa(i), kind, option, requestConfig(order)))
	}
	given.variable("batch", batch)
	given.list("each_key_order", rows)
	return titled("keys", assemble("keys.sh", &given))
}

// ParseKeys returns a request for each order, and the time on the machine's clock.
func ParseKeys(text string, orders []KeyOrder) ([]pki.Request, time.Time, error) {
	text = strings.TrimSpace(text)
	end := strings.LastIndexByte(text, '\n') + 1
	now, err := strconv.ParseInt(text[end:], 10, 64)
	if err != nil || len(text) > MaxAnswer {
		return nil, time.Time{}, errors.New("the answer was cut short or garbled")
	}
	algorithms := make([]pki.Algorithm, len(orders))
	for i, order := range orders {
		algorithms[i] = order.Algorithm
	}
	requests, err := pki.ParseRequests(text[:end], algorithms)
	return requests, time.Unix(now, 0).UTC(), err
}

func opensslKey(algorithm pki.Algorithm) (kind, option string) {
	if bits, isRSA := strings.CutPrefix(string(algorithm), "RSA-"); isRSA {
		return "RSA", "rsa_keygen_bits:" + bits
	}
	return "EC", "ec_paramgen_curve:P-" + strings.TrimPrefix(string(algorithm), "ECDSA-P")
}

// requestConfig asks for the whole profile, although only a CA that runs in Vault reads more than the key.
// Its names are host names, addresses and our own constants, none of which means anything to openssl.
func requestConfig(order KeyOrder) string {
	const longestCommonName = 64 // openssl refuses more
	spec := order.Spec
	lines := []string{"[req]", "prompt = no", "distinguished_name = subject", "req_extensions = extensions", "[subject]"}
	for i, group := range spec.Organizations {
		lines = append(lines, fmt.Sprintf("%d.O = %s", i, group))
	}
	lines = append(lines, fmt.Sprintf("CN = %.*s", longestCommonName, spec.CommonName), "[extensions]", "keyUsage = critical, digitalSignature, keyEncipherment")
	lines = append(lines, "extendedKeyUsage = "+strings.Join(spec.Usage.Strings(), "Auth, ")+"Auth")
	if len(spec.Names.Strings()) > 0 {
		lines = append(lines, "subjectAltName = @names", "[names]")
	}
	for i, name := range spec.Names.DNS {
		lines = append(lines, fmt.Sprintf("DNS.%d = %s", i, name))
	}
	for i, address := range spec.Names.Addresses() {
		lines = append(lines, fmt.Sprintf("IP.%d = %s", i, address))
	}
	return strings.Join(lines, "\n")
}

// NewSecretScript has a machine print a new private key, and keep nothing of it.
func NewSecretScript(algorithm pki.Algorithm) string {
	kind, option := opensslKey(algorithm)
	return secretScript("", kind, option)
}

// SecretScript has a machine print a file that other control planes need too. It prints nothing for one that is missing.
func SecretScript(path string) string { return secretScript(path, "", "") }

// ParseSecret reads what either prints.
func ParseSecret(text string) (string, error) {
	encoded, whole := strings.CutSuffix(strings.TrimSpace(text), "end")
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !whole || err != nil {
		return "", errCutShort
	}
	return string(secret), nil
}

func secretScript(path, kind, option string) string {
	var given shellText
	given.variable("path", path)
	given.variable("kind", kind)
	given.variable("option", option)
	return titled("secret", assemble("secret.sh", &given))
}
