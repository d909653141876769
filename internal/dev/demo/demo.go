// Package demo has one `terraform apply` form a real control plane whose node makes its own keys, changes it
// with further applies, and has a plan refuse a wrong CA. `make demo` shows it, and an end-to-end test runs it.
// This file has the story, stage.go its tools, and kubeadm.go what stands in for the programs that need root.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// newName really resolves to the server, so that reaching it takes no trick.
const newName = "localhost"

var components = []string{controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler}

// Run tells the story on out. It leaves no process and no file behind.
func Run(ctx context.Context, out io.Writer) error {
	if _, err := toolbox.Require(append([]string{"terraform", "kubectl", "curl", "openssl"}, components...)...); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "k8spki-demo-")
	if err != nil {
		return err
	}
	s := &stage{out: out, dir: dir}
	defer func() {
		if s.cluster != nil {
			s.cluster.Stop()
		}
		_ = os.RemoveAll(dir)
	}()
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Build the provider", s.prepare},
		{"Form a cluster in one apply, with keys_on_nodes", s.form},
		{"Look for the node's keys in the state", s.searchState},
		{"Give the running API a new name", s.addName},
		{"Renew every certificate", s.renew},
		{"Try a wrong CA", s.tryWrongCAs},
	} {
		_, _ = fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintln(out, "\nDone. README.md goes on with a cluster of your own.")
	return nil
}

func (s *stage) prepare(ctx context.Context) (err error) {
	mirror := filepath.Join(s.dir, "mirror")
	if err := (install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}).Into(ctx, mirror); err != nil {
		return err
	}
	if s.port, err = controlplane.FreePort(ctx); err != nil {
		return err
	}
	if s.workspace, err = tfrun.New(tfrun.Terraform, filepath.Join(s.dir, "terraform"), mirror); err != nil {
		return err
	}
	s.node = &controlplane.Node{Name: "cp-1", Address: "127.0.0.1", Root: filepath.Join(s.dir, "cp-1")}
	s.inputs = map[string]string{"validity_period": `"7d"`}
	if err := errors.Join(os.Mkdir(s.node.Root, 0o700), s.workspace.Write("node.sh", nodeShell), s.workspace.Write("kubeadm.sh", kubeadmScript), s.configure()); err != nil {
		return err
	}
	_, err = s.workspace.Run(ctx, "init")
	return err
}

func (s *stage) form(ctx context.Context) error {
	s.show(standIns)
	applied, founded := make(chan struct{}), make(chan error)
	go func() { founded <- s.actAsKubeadm(ctx, applied) }()
	err := s.apply(ctx)
	close(applied)
	if err := errors.Join(<-founded, err); err != nil {
		return err
	}
	s.show(strings.Join(components, ", ") + " are healthy")
	return s.kubectl(ctx, "get", "nodes", "--output=name")
}

func (s *stage) searchState(context.Context) error {
	state, err := os.ReadFile(filepath.Join(s.workspace.Dir, tfrun.StateFile))
	if err != nil {
		return err
	}
	count := 0
	for _, file := range layout.Kubeadm().Files() {
		text, _ := os.ReadFile(s.node.Path(file.Path)) // the node need not have every file
		if !bytes.Contains(text, []byte("PRIVATE KEY")) {
			continue
		}
		// The first line of a key's body is enough to tell it.
		if count++; bytes.Contains(state, bytes.Split(text, []byte("\n"))[1]) {
			return fmt.Errorf("the state holds %s", file.Path)
		}
	}
	s.show(fmt.Sprintf("The node has made %d key files, and the state holds none of them.", count))
	s.show("The state does hold the CA keys and an administrator's kubeconfig. With ca_key_uris it would hold no secret.")
	return nil
}

func (s *stage) addName(ctx context.Context) error {
	ask := []string{fmt.Sprintf("--server=https://%s:%d", newName, s.port), "get", "--raw=/readyz"}
	reason, err := refusal(s.kubectl(ctx, ask...), "x509: certificate is valid for")
	if err != nil {
		return err
	}
	s.show("x509: certificate is valid for … " + reason[max(0, strings.LastIndex(reason, "not ")):])
	if err := s.edit("extra_sans", `["`+newName+`"]`); err != nil {
		return err
	}
	if err := s.apply(ctx, "SANs changed"); err != nil {
		return err
	}
	return s.kubectl(ctx, ask...)
}

func (s *stage) renew(ctx context.Context) error {
	if err := errors.Join(s.showServed(ctx), s.edit("validity_period", `"365d"`)); err != nil {
		return err
	}
	if err := s.apply(ctx, "validity changed"); err != nil {
		return err
	}
	return errors.Join(s.showServed(ctx), s.kubectl(ctx, "get", "nodes", "--output=name"))
}

func (s *stage) tryWrongCAs(ctx context.Context) error {
	key, err := pki.ECDSAP256.Generate()
	if err != nil {
		return err
	}
	other, err := pki.SelfSign(pki.Order{Spec: pki.CASpec("kubernetes", nil), Key: key, Now: time.Now(), Life: 10 * renewal.Year})
	if err != nil {
		return err
	}
	if err := errors.Join(s.copyPair("apiserver"),
		s.workspace.Write("other-ca.crt", pki.Certificates{other}.PEM()), s.workspace.Write("other-ca.key", key.PEM())); err != nil {
		return err
	}
	for _, wrong := range []struct{ stem, reason string }{
		{"apiserver", "is a leaf"},
		{"other-ca", "The plan is refused"},
	} {
		if err := s.edit("existing_cas", fmt.Sprintf(`{ cluster = { cert_pem = file("%s.crt"), private_key_pem = file("%[1]s.key") } }`, wrong.stem)); err != nil {
			return err
		}
		s.show("$ terraform plan")
		_, err := s.workspace.Run(ctx, "plan")
		reason, err := refusal(err, wrong.reason)
		if err != nil {
			return err
		}
		s.show("Error: " + reason)
	}
	return nil
}
