package controlplane

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

// Unpack writes the files of a gzipped, base64-encoded cloud-config below root.
func Unpack(userDataBase64, root string) error {
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(userDataBase64)))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(packed)
	if err != nil {
		return err
	}
	var config struct {
		Files []struct{ Path, Permissions, Encoding, Content string } `json:"write_files"`
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return err
	}
	for _, file := range config.Files {
		content := []byte(file.Content)
		if file.Encoding == "b64" {
			if content, err = base64.StdEncoding.DecodeString(file.Content); err != nil {
				return err
			}
		}
		mode, err := strconv.ParseUint(file.Permissions, 8, 32)
		if err != nil {
			return err
		}
		path := filepath.Join(root, file.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, fs.FileMode(mode)); err != nil {
			return err
		}
	}
	return nil
}

// Renew runs a renewal script on the node, and returns what it said.
func (n *Node) Renew(ctx context.Context, script string) (string, error) {
	command := exec.CommandContext(ctx, "sh", "-s")
	command.Stdin, command.Env = strings.NewReader(script), append(os.Environ(), n.RenewEnv()...)
	text, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("renewing %s: %w\n%s", n.Name, err, text)
	}
	return string(text), err
}

// Kubectl runs kubectl with a kubeconfig file, and returns its standard output.
func Kubectl(ctx context.Context, kubeconfig, input string, args ...string) (string, error) {
	program, err := toolbox.Program("kubectl")
	if err != nil {
		return "", err
	}
	cache := filepath.Join(filepath.Dir(kubeconfig), ".kubectl-cache")
	command := exec.CommandContext(ctx, program, append([]string{"--kubeconfig", kubeconfig, "--cache-dir", cache, "--request-timeout", "30s"}, args...)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	text, err := command.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(text)), err
}

// GrantAdmins does what `kubeadm init` does with super-admin.conf: it gives the group of
// admin.conf its rights.
func (n *Node) GrantAdmins(ctx context.Context) error {
	_, err := Kubectl(ctx, n.Path("/etc/kubernetes/super-admin.conf"), "",
		"create", "clusterrolebinding", "kubeadm:cluster-admins", "--clusterrole=cluster-admin", "--group=kubeadm:cluster-admins")
	return err
}
