package node

import (
	"encoding/base64"
	"io/fs"
	"regexp"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Tree is a file tree that stands for a machine's "/".
type Tree interface {
	fs.FS
	// Owner is a file's "user:group", or empty if the tree does not tell.
	Owner(name string) string
}

// ReadSurvey is Read for a tree whose layout is to be found.
func ReadSurvey(root Tree) (*State, error) {
	s := &State{Files: map[string]File{}, Fits: map[string][]string{}, Outcomes: map[string]int{}}
	if err := s.readSources(root, surveySources()); err != nil {
		return nil, err
	}
	units := map[string]string{}
	if s.Has(layout.EtcdSettings) {
		units[string(layout.Etcd)] = "enabled" // there is no systemd to ask
	}
	s.findLayout(nil, units)
	if err := s.readSources(root, s.unsurveyed()); err != nil {
		return nil, err
	}
	for path, file := range s.Files {
		file.Owner = root.Owner(strings.TrimPrefix(path, "/"))
		s.Files[path] = file
	}
	return s, nil
}

// ReadFits fills in Fits for one of the Files that holds a private key, as PEM or in a kubeconfig.
func (s *State) ReadFits(root fs.FS, path string) error {
	data, err := fs.ReadFile(root, strings.TrimPrefix(path, "/"))
	if err != nil {
		return err
	}
	if embedded := regexp.MustCompile(`client-key-data"?: *["']?([A-Za-z0-9+/=]+)`).FindSubmatch(data); embedded != nil {
		data, _ = base64.StdEncoding.AppendDecode(nil, embedded[1])
	}
	keys, _ := pki.ParseKeys(string(data)) // a damaged key fits nothing
	for _, key := range keys {
		s.Fits[path] = append(s.Fits[path], KeyTail(key.Public()))
	}
	return nil
}
