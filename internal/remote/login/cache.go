package login

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// entry is a file of the cache.
type entry struct{ Certs, Key string }

// cachePath differs by user and by cluster, since two clusters' stores may have keys of one name.
func (l Login) cachePath() string {
	id := fmt.Sprintf("%q %q %x", l.Keys, l.Spec.CommonName, l.Trust[0].RawSubjectPublicKeyInfo)
	return filepath.Join(l.CacheDir, fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(id))))
}

// isPrivate reports whether only its owner can use a file. Windows has no such modes, and a user's cache is private there.
func isPrivate(info fs.FileInfo) bool {
	return runtime.GOOS == "windows" || info.Mode().Perm()&0o077 == 0
}

// cached passes over a file that is damaged, or that others could have read or written.
func (l Login) cached() (pki.Pair, bool) {
	if l.CacheDir == "" {
		return pki.Pair{}, false
	}
	if info, err := os.Lstat(l.cachePath()); err != nil || !info.Mode().IsRegular() || !isPrivate(info) {
		return pki.Pair{}, false
	}
	var stored entry
	if data, err := os.ReadFile(l.cachePath()); err != nil || json.Unmarshal(data, &stored) != nil {
		return pki.Pair{}, false
	}
	certs, certErr := pki.ParseCertificates(stored.Certs)
	key, keyErr := pki.ParseKey(stored.Key)
	return pki.Pair{Certs: certs, Key: key}, certErr == nil && keyErr == nil && certs.CheckKey(key) == nil
}

// cache replaces the file in one step, since several kubectls may run at once.
func (l Login) cache(pair pki.Pair) error {
	if l.CacheDir == "" {
		return errors.New("this user has no directory for caches; set HOME")
	}
	// Chmod also fails on a directory of another's.
	if err := errors.Join(os.MkdirAll(l.CacheDir, 0o700), os.Chmod(l.CacheDir, 0o700)); err != nil {
		return err
	}
	file, err := os.CreateTemp(l.CacheDir, "new-*") // with mode 0600
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(json.NewEncoder(file).Encode(entry{pair.Certs.PEM(), pair.Key.PEM()}), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), l.cachePath())
}
