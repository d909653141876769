package storetest

import (
	"crypto"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// keyVersion is one key of a stand-in.
type keyVersion struct {
	pki.Key
	// id is 32 hexadecimal digits.
	id       string
	disabled bool
	// label is the store's name for the key's type, where it is not the usual one.
	label string
}

func (k keyVersion) algorithm() pki.Algorithm { return pki.AlgorithmOf(k.Public()) }

// sign returns PKCS#1 v1.5 or DER, or false for a digest that is not of the hash.
func (k keyVersion) sign(digest []byte, options crypto.SignerOpts, fault Fault) ([]byte, bool) {
	if len(digest) != options.HashFunc().Size() {
		return nil, false
	}
	signature := fixture.Must(k.Sign(rand.Reader, digest, options))
	if fault == Corrupting {
		signature[len(signature)-1] ^= 1
	}
	return signature, true
}

// keyring holds the keys of a stand-in, each with its versions, oldest first.
type keyring struct {
	keyMutex sync.Mutex
	keys     map[string][]keyVersion
}

func (k *keyring) add(name string, algorithm pki.Algorithm) {
	k.put(name, fixture.Must(algorithm.Generate()))
}

// Key is the newest version of a key, which no real store would give away.
func (k *keyring) Key(name string) pki.Key {
	versions := k.versions(name)
	return versions[len(versions)-1].Key
}

func (k *keyring) put(name string, key pki.Key) {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	version := keyVersion{Key: key, id: hex.EncodeToString(id)}
	k.keyMutex.Lock()
	defer k.keyMutex.Unlock()
	if k.keys == nil {
		k.keys = map[string][]keyVersion{}
	}
	k.keys[name] = append(k.keys[name], version)
}

func (k *keyring) versions(name string) []keyVersion {
	k.keyMutex.Lock()
	defer k.keyMutex.Unlock()
	return slices.Clone(k.keys[name])
}

// Rotate implements Store.
func (k *keyring) Rotate(name string) { k.add(name, k.versions(name)[0].algorithm()) }

// Disable disables a version of a key, counted from 1.
func (k *keyring) Disable(name string, version int) {
	k.keyMutex.Lock()
	defer k.keyMutex.Unlock()
	k.keys[name][version-1].disabled = true
}

// Relabel gives a version another type, in the store's words: a key usage on AWS, an algorithm
// on Google Cloud, a curve on Azure.
func (k *keyring) Relabel(name string, version int, label string) {
	k.keyMutex.Lock()
	defer k.keyMutex.Unlock()
	k.keys[name][version-1].label = label
}
