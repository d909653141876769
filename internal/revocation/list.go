package revocation

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Record is what the control planes remember beside the file, since no configuration says it.
type Record struct {
	// Modes are the authorizers that the API servers had before, in order.
	Modes []string `json:"modes"`
	// Nodes are those that have left the module, by name.
	Nodes map[string]Departed `json:"nodes,omitempty"`
}

// Departed is a node that has left.
type Departed struct {
	// CAs are the IDs of the keys that could have signed for it. Once none is trusted it is forgotten.
	CAs []string `json:"cas"`
	// Certificates are the Fingerprints of its kubelet's. They take the place of its name once another node has Returned with that.
	Certificates []string `json:"certificates,omitempty"`
	Returned     bool     `json:"returned,omitempty"`
}

// ParseRecords merges the control planes' records, which differ after an apply that stopped halfway. It passes over a damaged one.
func ParseRecords(texts []string) Record {
	merged := Record{Nodes: map[string]Departed{}}
	for _, text := range texts {
		var one Record
		if json.Unmarshal([]byte(text), &one) != nil {
			continue
		}
		if merged.Modes == nil {
			merged.Modes = one.Modes
		}
		for name, node := range one.Nodes {
			merged.Leave(name, node.CAs, node.Certificates)
		}
	}
	return merged
}

// Leave refuses a node by its name.
func (r Record) Leave(name string, cas, certificates []string) {
	before := r.Nodes[name]
	r.Nodes[name] = Departed{CAs: input.Set(slices.Concat(before.CAs, cas)), Certificates: input.Set(slices.Concat(before.Certificates, certificates))}
}

// Forget drops the nodes whose certificates none of the trusted CAs can have signed.
func (r Record) Forget(trusted []string) {
	maps.DeleteFunc(r.Nodes, func(_ string, node Departed) bool {
		return !slices.ContainsFunc(node.CAs, func(id string) bool { return slices.Contains(trusted, id) })
	})
}

// Text is for ParseRecords.
func (r Record) Text() string {
	text, _ := json.Marshal(r) // it holds only texts
	return string(text) + "\n"
}

// With is all that is refused.
func (w Wanted) With(r Record) Wanted {
	users, certificates := slices.Clone(w.Users), slices.Clone(w.Certificates)
	for name, node := range r.Nodes {
		if node.Returned {
			certificates = append(certificates, node.Certificates...)
		} else {
			users = append(users, UserOf(name))
		}
	}
	return Wanted{input.Set(users), input.Set(certificates)}
}

// Refusal is in the API server's answer to whoever is revoked.
const Refusal = "revoked-by-k8spki"

// Kubeconfig is the webhooks'. Only root can listen on that port, so the connection is refused at once.
const Kubeconfig = `apiVersion: v1
kind: Config
current-context: revoked
contexts: [{name: revoked, context: {cluster: revoked, user: revoked}}]
clusters: [{name: revoked, cluster: {server: "https://127.0.0.1:1/` + Refusal + `"}}]
users: [{name: revoked, user: {}}]
`

// FirstMinorWithCertificates is the release of Kubernetes from which a request says which certificate it came with.
const FirstMinorWithCertificates = 32

// maxExpression stays clear of the 100,000 characters past which the API server refuses a CEL expression, and with it the file.
const maxExpression = 90_000

// Witness is a user who is refused by this list and no other. Acting as that one shows whether a server has loaded it.
func (w Wanted) Witness() string {
	return fmt.Sprintf("k8spki:revocation:%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", w)))
}

type authorizer struct {
	Type    string   `json:"type"`
	Name    string   `json:"name"`
	Webhook *webhook `json:"webhook,omitempty"`
}

type webhook struct {
	Timeout          string              `json:"timeout"`
	ReviewVersion    string              `json:"subjectAccessReviewVersion"`
	ConditionVersion string              `json:"matchConditionSubjectAccessReviewVersion"`
	FailurePolicy    string              `json:"failurePolicy"`
	ConnectionInfo   map[string]string   `json:"connectionInfo"`
	MatchConditions  []map[string]string `json:"matchConditions"`
}

// File is the AuthorizationConfiguration of an API server of a minor version, which is zero if it is not known.
func (w Wanted) File(modes []string, kubeconfigPath string, minor int) string {
	const id = `"authentication.kubernetes.io/credential-id"`
	ids := make([]string, len(w.Certificates))
	for i, fingerprint := range w.Certificates {
		ids[i] = "X509SHA256=" + fingerprint
	}
	var authorizers []authorizer
	for _, expression := range slices.Concat(
		expressions("request.user in [%s]", append([]string{w.Witness()}, w.Users...)),
		expressions("has(request.extra) && "+id+" in request.extra && request.extra["+id+"].exists(id, id in [%s])", ids),
	) {
		authorizers = append(authorizers, authorizer{"Webhook", fmt.Sprint("revoked-", len(authorizers)+1), &webhook{
			Timeout: "1s", ReviewVersion: "v1", ConditionVersion: "v1", FailurePolicy: "Deny",
			ConnectionInfo:  map[string]string{"type": "KubeConfigFile", "kubeConfigFile": kubeconfigPath},
			MatchConditions: []map[string]string{{"expression": expression}},
		}})
	}
	for _, mode := range modes {
		authorizers = append(authorizers, authorizer{Type: mode, Name: strings.ToLower(mode)})
	}
	version := "v1"
	if minor < 32 {
		version = "v1beta1"
	}
	text, _ := json.MarshalIndent(struct { // it holds only texts
		APIVersion  string       `json:"apiVersion"`
		Kind        string       `json:"kind"`
		Authorizers []authorizer `json:"authorizers"`
	}{"apiserver.config.k8s.io/" + version, "AuthorizationConfiguration", authorizers}, "", "  ")
	return string(text) + "\n"
}

// expressions puts texts into format, in as many expressions as their length needs. CEL reads Go's escapes.
func expressions(format string, texts []string) (all []string) {
	var list []string
	length := 0
	for i, text := range texts {
		list = append(list, strconv.QuoteToASCII(text))
		if length += len(list[len(list)-1]) + 1; length > maxExpression-6*maxName || i == len(texts)-1 {
			all, list, length = append(all, fmt.Sprintf(format, strings.Join(list, ","))), nil, 0
		}
	}
	return all
}
