//go:build unix

package tree_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/tree"
)

func open(t *testing.T, dir string) *tree.Tree {
	t.Helper()
	root := fixture.Must(tree.Open(dir))
	t.Cleanup(func() { _ = root.Close() })
	return root
}

func TestLinksMeanWhatTheyDoOnTheNode(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	dir := filepath.Join(outside, "node")
	fixture.OK(t, errors.Join(
		os.MkdirAll(dir+"/etc/ssl", 0o755), os.WriteFile(dir+"/etc/ssl/ca.crt", []byte("inside"), 0o600), os.WriteFile(outside+"/secret", []byte("outside"), 0o600),
		os.Symlink("ssl", dir+"/etc/pki"), syscall.Mkfifo(dir+"/pipe", 0o600),
	))
	root := open(t, dir)
	for target, want := range map[string]string{
		"ssl/ca.crt": "inside", "/etc/pki/ca.crt": "inside", "../../../etc/pki/../ssl/ca.crt": "inside",
		outside + "/secret": "no such file", "../../secret": "no such file", "/../secret": "no such file", "ssl/ca.crt/below": "does not exist",
		"link": "circle", "/pipe": "invalid argument",
	} {
		fixture.OK(t, errors.Join(os.RemoveAll(dir+"/etc/link"), os.Symlink(target, dir+"/etc/link")))
		got, err := fs.ReadFile(root, "etc/link")
		if err != nil {
			got = []byte(err.Error())
		}
		fixture.Says(t, target+": "+string(got), want)
		fixture.Equal(t, "the link", fixture.Must(fs.ReadLink(root, "etc/link")), target)
	}
	fixture.Equal(t, "the files behind a link to a directory", fixture.Must(fs.Glob(root, "etc/pki/*")), []string{"etc/pki/ca.crt"})
}

func TestATreesOwnerStandsForRoot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fixture.OK(t, os.WriteFile(dir+"/file", nil, 0o600))
	fixture.Equal(t, "the owner", open(t, dir).Owner("file"), "root:root")
	if os.Chown(dir+"/file", 998, 997) == nil { // only root can give a file away
		fixture.OK(t, errors.Join(os.Mkdir(dir+"/etc", 0o755), os.WriteFile(dir+"/etc/passwd", []byte("etcd:x:998:997::/:/bin/false\n"), 0o600)))
		fixture.Equal(t, "the owner by the tree's accounts", open(t, dir).Owner("file"), "etcd:997")
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := tree.Open(dir + "/none")
	fixture.Refused(t, err, "not a directory that can be read")
	fixture.OK(t, errors.Join(os.MkdirAll(dir+"/etc/kubernetes/pki", 0o755), os.WriteFile(dir+"/etc/kubernetes/pki/ca.crt", []byte(strings.Repeat("a", node.MaxFile+1)), 0o600)))
	_, err = node.ReadSurvey(open(t, dir))
	fixture.Refused(t, err, "/etc/kubernetes/pki/ca.crt", "limit of 1 MiB")
}
