package node

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

var publicBlock = regexp.MustCompile(`(?s)-----BEGIN (?:CERTIFICATE|(?:RSA )?PUBLIC KEY)-----[^-]*-----END [A-Z ]+-----\n?`)

// Read observes a file tree that stands for a machine's "/". Nothing runs there, so each service has
// the flags that it would start with.
func Read(root fs.FS, q Questions) (*State, error) {
	s := &State{Layout: q.Layout, Files: map[string]File{}, Fits: map[string][]string{}, Outcomes: map[string]int{}, halves: map[string]string{}}
	var keys []source
	for _, file := range q.PrivateKeys {
		keys = append(keys, source{form: publicHalf, path: file})
	}
	if err := s.readSources(root, append(keys, q.sources()...)); err != nil {
		return nil, err
	}
	s.findServices(nil, nil)
	return s, s.readSources(root, s.unread())
}

func (s *State) readSources(root fs.FS, sources []source) error {
	for _, from := range sources {
		names := []string{strings.TrimPrefix(from.path, "/")}
		if from.pattern != "" {
			names, _ = fs.Glob(root, path.Join(names[0], from.pattern)) // the patterns are constants
		}
		for _, name := range names {
			if from.pattern != "" && strings.HasPrefix(path.Base(name), ".") {
				continue // as in a shell
			}
			if err := s.readFile(root, name, from.form); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *State) readFile(root fs.FS, name string, f form) error {
	info, err := fs.Stat(root, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	if err != nil {
		return err
	}
	opened, err := root.Open(name)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(opened, MaxFile+1))
	if err := errors.Join(err, opened.Close()); err != nil {
		return err
	}
	if len(data) > MaxFile {
		return tooLarge("/" + name)
	}
	content := string(data)
	file := File{Mode: info.Mode().Perm(), ModTime: info.ModTime().UTC(), Digest: Digest(content)}
	if link, err := fs.Lstat(root, name); err == nil {
		file.IsLink = link.Mode()&fs.ModeSymlink != 0
	}
	switch f {
	case wholeText:
		file.Public = content
	case publicPEM:
		file.Public = strings.Join(publicBlock.FindAllString(content, -1), "")
	case publicHalf:
		if key, err := pki.ParseKeys(content); err == nil {
			s.halves["/"+name], _ = pki.EncodePublicKeys(key[0].Public()) // it was just parsed
		}
	case kubeconfigParts:
		for _, field := range publicField.FindAllString(content, -1) {
			file.Public += field + "\n"
		}
	}
	s.Files["/"+name] = file
	return nil
}
