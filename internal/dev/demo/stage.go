package demo

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

const configuration = `
module "cluster" {
  source         = %q
  cluster_name   = "demo"
  endpoint       = "127.0.0.1:%[2]d"
  api_port       = %[2]d
  init_node      = "cp-1"
  keys_on_nodes  = true
  control_planes = { cp-1 = { addresses = ["127.0.0.1"] } }
%[3]s}

resource "k8spki_rollout" "this" {
  cluster   = module.cluster.rollout
  bootstrap = true
  command   = %[4]s
}

output "admin_kubeconfig" {
  value     = module.cluster.admin_kubeconfig
  sensitive = true
}
`

// stage is the configuration and the cluster that the story plays on.
type stage struct {
	out       io.Writer
	dir       string
	port      int
	workspace *tfrun.Workspace
	// inputs are the module's further ones, as HCL.
	inputs  map[string]string
	node    *controlplane.Node
	cluster *controlplane.Cluster
}

func (s *stage) show(text string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		_, _ = fmt.Fprintln(s.out, "   "+strings.TrimSpace(line))
	}
}

func (s *stage) configure() error {
	var inputs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.inputs)) {
		fmt.Fprintf(&inputs, "  %s = %s\n", name, s.inputs[name])
	}
	command, err := json.Marshal(append(s.node.Command(), "node.sh"))
	if err != nil {
		return err
	}
	return s.workspace.Write("main.tf", tfrun.Requirements+fmt.Sprintf(configuration, checkout.Module(), s.port, &inputs, command))
}

// edit sets one of the module's inputs.
func (s *stage) edit(name, value string) error {
	s.show("main.tf: " + name + " = " + value)
	s.inputs[name] = value
	return s.configure()
}

// apply shows the outcome, and the first line that holds each of the marks.
func (s *stage) apply(ctx context.Context, marks ...string) error {
	s.show("$ terraform apply")
	text, err := s.workspace.Run(ctx, "apply", "-auto-approve")
	if err != nil {
		return err
	}
	lines := strings.Split(text, "\n")
	for _, mark := range append(marks, "Apply complete") {
		at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, mark) })
		if at < 0 {
			return fmt.Errorf("the apply does not say %q:\n%s", mark, text)
		}
		s.show(lines[at])
	}
	admin, err := tfrun.Output[string](s.workspace, "admin_kubeconfig")
	if err != nil {
		return err
	}
	return s.workspace.Write("admin.conf", admin)
}

func (s *stage) admin() string { return filepath.Join(s.workspace.Dir, "admin.conf") }

func (s *stage) kubectl(ctx context.Context, args ...string) error {
	s.show("$ kubectl " + strings.Join(args, " "))
	text, err := controlplane.Kubectl(ctx, s.admin(), "", args...)
	s.show(text)
	return err
}

func (s *stage) readPKI(name string) ([]byte, error) {
	return os.ReadFile(s.node.Path("/etc/kubernetes/pki/" + name))
}

// copyPair puts a certificate of the node's, and its key, beside the configuration.
func (s *stage) copyPair(stem string) error {
	for _, name := range []string{stem + ".crt", stem + ".key"} {
		text, err := s.readPKI(name)
		if err != nil {
			return err
		}
		if err := s.workspace.Write(name, string(text)); err != nil {
			return err
		}
	}
	return nil
}

// showServed asks the API server itself for its certificate.
func (s *stage) showServed(ctx context.Context) error {
	ca, err := s.readPKI("ca.crt")
	if err != nil {
		return err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), VerifyConnection: func(state tls.ConnectionState) error {
		s.show(fmt.Sprintf("The API serves a certificate with %.0f days left.", time.Until(state.PeerCertificates[0].NotAfter).Hours()/24))
		return nil
	}}
	config.RootCAs.AppendCertsFromPEM(ca)
	connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", s.port))
	if err != nil {
		return err
	}
	return connection.Close()
}

// refusal returns the paragraph of an error that must have happened, and must give this reason.
func refusal(err error, reason string) (string, error) {
	if err != nil {
		for paragraph := range strings.SplitSeq(err.Error(), "\n\n") {
			if strings.Contains(strings.Join(strings.Fields(paragraph), " "), reason) {
				return paragraph, nil
			}
		}
	}
	return "", errors.Join(fmt.Errorf("expected a refusal that says %q", reason), err)
}
