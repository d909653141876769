// Package tree reads a directory that stands for a node's "/", such as a mounted disk or an unpacked backup.
//
// Start with Open. Links mean what they would on the node, so an absolute one begins at the
// directory, and none leads out of it.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxLinks is Linux's limit for one path.
const maxLinks = 40

// Tree is an fs.FS, and a node.Tree.
type Tree struct {
	// root also holds if a link changes between resolve and its use.
	root *os.Root
	// users and groups are names by their numbers.
	users, groups map[string]string
}

// Open opens a directory. Close it afterwards.
func Open(dir string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("it is not a directory that can be read (%w); give one that stands for a node's /", errors.Unwrap(err))
	}
	t := &Tree{root: root}
	t.readAccounts()
	return t, nil
}

// Close releases the directory.
func (t *Tree) Close() error { return t.root.Close() }

// resolve returns a name without links. os.Root alone would refuse an absolute link, such as the one to a kubelet's certificate.
func (t *Tree) resolve(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	reached, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(reached, rest[0]) // as on the node, there is nothing above "/"
		rest = rest[1:]
		info, err := t.root.Lstat("." + next)
		switch {
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink == 0 && !info.IsDir() && len(rest) > 0:
			return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		case info.Mode()&fs.ModeSymlink == 0:
			reached = next
			continue
		}
		target, err := t.root.Readlink("." + next)
		if err != nil {
			return "", err
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("the links at %q go round in a circle; mend them", "/"+name)
		}
		if target = filepath.ToSlash(target); path.IsAbs(target) {
			reached = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return "." + reached, nil
}

// Open implements fs.FS. It opens only files and directories, since a pipe or a device could block for ever.
func (t *Tree) Open(name string) (fs.File, error) {
	resolved, err := t.resolve(name)
	if err != nil {
		return nil, err
	}
	if info, err := t.root.Stat(resolved); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	return t.root.Open(resolved)
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	resolved, err := t.resolve(name)
	if err != nil {
		return nil, err
	}
	return t.root.Stat(resolved)
}

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) {
	dir, err := t.resolve(path.Dir(name))
	if err != nil {
		return nil, err
	}
	return t.root.Lstat(path.Join(dir, path.Base(name)))
}

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	dir, err := t.resolve(path.Dir(name))
	if err != nil {
		return "", err
	}
	return t.root.Readlink(path.Join(dir, path.Base(name)))
}
