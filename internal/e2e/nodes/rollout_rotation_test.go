//go:build nodes

package nodes

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const tokenSecret = `
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
`

func (r *rolled) secretField(name string) (value string) {
	r.t.Helper()
	r.eventually("the token Secret's "+name, func() error {
		if value = r.kubectl("", "get", "secret", "token", "--output=jsonpath={.data."+name+"}"); value == "" {
			return fmt.Errorf("it is empty")
		}
		return nil
	})
	return string(fixture.Must(base64.StdEncoding.DecodeString(value)))
}

// withToken is a kubeconfig for a token and a CA.
func (r *rolled) withToken(token, ca string) acctest.Kubeconfig {
	return acctest.SaveKubeconfig(r.t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %q}}], users: [{name: u, user: {token: %q}}]}`,
		r.module.Server, base64.StdEncoding.EncodeToString([]byte(ca)), token))
}

// rotates takes the cluster through its first rotation in three applies.
func (r *rolled) rotates() {
	r.rotatesBy(func() {
		for _, name := range []string{"trust", "sign", "finish"} {
			r.stage(name, func(*testing.T) { r.roll(name, r.inPhase(name)) })
		}
	})
}

// rotatesBy runs the stages of a rotation under traffic, and proves what must hold afterwards.
func (r *rolled) rotatesBy(stages func()) {
	var (
		old       acctest.Module
		oldTokens []string
	)
	r.stage("a rotation under traffic", func(*testing.T) {
		r.kubectl(tokenSecret, "apply", "--filename=-")
		old, oldTokens = r.module, []string{r.secretField("token"), r.kubectl("", "create", "token", "default", "--duration=3h")}
		r.startTraffic()
	})
	stages()
	r.stage("no request failed and no write was lost", func(*testing.T) { r.provesTraffic() })
	r.stage("every node works", func(*testing.T) {
		r.waitUntilReady()
		r.provesFiles()
		r.proveKubeletsUnderSigner()
		for _, n := range r.kubeNodes() {
			r.provePods(n.Name)
		}
	})
	r.stage("what is old is gone and refused", func(t *testing.T) {
		const account = "system:serviceaccount:default:default"
		ca := r.secretField(`ca\.crt`)
		fixture.Equal(t, "the token Secret's user", fixture.Must(r.withToken(r.secretField("token"), ca).WhoAmI(t)), account)
		for _, token := range oldTokens {
			_, err := r.withToken(token, ca).WhoAmI(t)
			fixture.Refused(t, err, "Unauthorized")
		}
		_, err := acctest.SaveKubeconfig(t, old.Admin).WhoAmI(t, "--insecure-skip-tls-verify")
		fixture.Refused(t, err, "Unauthorized")
		r.provesAbsent(old)
	})
}

// inPhase lets a cluster that came with its own roots keep the new ones in the state, unless they have a key store.
func (r *rolled) inPhase(name string) arguments {
	_, given := r.arguments["service_account_key_pem"]
	return arguments{"ca_rotation": fmt.Sprintf("{ generation = 1, phase = %q, new_keys_in_state = %t }", name, given)}
}

// provesAbsent looks for a module's CAs, as text and in base64, in the nodes' files and in every ConfigMap.
func (r *rolled) provesAbsent(old acctest.Module) {
	r.t.Helper()
	var traces []string
	for _, ca := range old.CAs {
		lines := strings.Split(strings.TrimSpace(ca.Cert), "\n")
		signature := lines[len(lines)-3]
		traces = append(traces, signature)
		for skip := range 3 {
			traces = append(traces, base64.StdEncoding.EncodeToString([]byte(signature[skip:skip+48])))
		}
	}
	fixture.Omits(r.t, r.kubectl("", "get", "configmaps", "--all-namespaces", "--output=json"), traces...)
	// The kubelet refreshes pods' volumes about once a minute.
	for _, n := range r.Nodes() {
		r.eventually("the old CAs to leave "+n.Name, func() error {
			if files := n.Run(fmt.Sprintf("grep -rlsF '%s' /etc/kubernetes /etc/ssl/etcd /var/lib/kubelet /var/lib/k8spki || :", strings.Join(traces, "\n"))); files != "" {
				return fmt.Errorf("they are in %s", files)
			}
			return nil
		})
	}
}

// takesNewNodes has a named node join from its user-data, and a pool's member too if there is a pool.
func (r *rolled) takesNewNodes() {
	r.stage("new nodes join", func(*testing.T) {
		r.write(arguments{"workers": addresses{"w-1": "10.0.0.21", "w-2": "10.0.0.22"}.hcl(runKubeadm)})
		// In a real configuration the VM comes between the module and the rollout.
		r.tf.Must("apply", "-auto-approve", "-target=module.cluster")
		r.readOutputs()
		r.Start("w-2", r.module.UserData["w-2"], "10.0.0.22")
		r.roll("a new worker", nil)
		r.provePods("w-2")
		r.dropNode("w-2")
		r.roll("its removal", arguments{"workers": r.workers.hcl(runKubeadm)})
		if _, found := r.module.UserData["pool"]; found {
			r.addMember("member-2", "10.0.0.32")
			r.provePods("member-2")
			r.dropNode("member-2")
		}
	})
}
