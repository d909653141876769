package rollout

import (
	"context"
	"encoding/json"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// progress is the rotation's, kept in the cluster because Terraform's state loses it if a
// first apply fails or any is killed. Its times are from the cluster's clock.
type progress struct {
	Step renewal.Step `json:"step"`
	// Keys is a digest of the trusted CAs' keys. After a takeover, steps count from the start again.
	Keys string `json:"keys,omitempty"`
	// Incoming are the IDs of the keys that the first phase has brought. If Terraform is killed, no state may have them.
	Incoming []string `json:"incoming,omitempty"`
	// Back says that the step was reached from the one after it.
	Back bool `json:"back,omitempty"`
	// Nodes that joined, and pods that were made, from these times on have the step's trust and signer.
	NodesSince time.Time `json:"nodesSince,omitzero"`
	PodsSince  time.Time `json:"podsSince,omitzero"`
	Done       bool      `json:"done"`
}

const (
	progressConfigMap = "k8spki-rollout"
	progressKey       = "rotation"
)

// trustedKeys is empty while the CAs are unknown.
func (r *run) trustedKeys() string {
	var keys string
	for _, ca := range r.clusterTrust() {
		keys += string(ca.RawSubjectPublicKeyInfo)
	}
	return digest(input.Known(keys)).Value
}

// readStoredProgress is nil if the cluster has none.
func (r *run) readStoredProgress(ctx context.Context) (*progress, error) {
	object, _, err := r.api.ReadConfigMap(ctx, kube.SystemNamespace, progressConfigMap)
	var stored progress
	if err != nil || json.Unmarshal([]byte(object.Data[progressKey]), &stored) != nil {
		return nil, err
	}
	return &stored, nil
}

// isOtherRotation reports whether the progress has this step's number and is about other CAs.
func (r *run) isOtherRotation(p *progress) bool {
	return p != nil && p.Step == r.step && r.trustedKeys() != "" && p.Keys != r.trustedKeys()
}

func (r *run) readProgress(ctx context.Context) (*progress, error) {
	stored, err := r.readStoredProgress(ctx)
	if r.isOtherRotation(stored) {
		return nil, err
	}
	return stored, err
}

// updateProgress edits that of this step, which it starts if the cluster has another's.
func (r *run) updateProgress(ctx context.Context, edit func(*progress)) error {
	p, err := r.readStoredProgress(ctx)
	if err != nil {
		return err
	}
	if p == nil || p.Step != r.step || r.isOtherRotation(p) {
		next := &progress{Step: r.step, Keys: r.trustedKeys(), Back: p != nil && p.Step.After(r.step) > 0}
		// Until the new keys sign, some node may still hold those of a killed apply.
		if p != nil && (r.step.BeginsRotation() || next.Back) {
			next.Incoming = p.Incoming
		}
		p = next
	}
	edit(p)
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return r.api.PutConfigMap(ctx, kube.SystemNamespace, progressConfigMap, map[string]string{progressKey: string(text)})
}

// noteIncoming comes before any node gets the keys.
func (r *run) noteIncoming(p *progress) {
	if !r.step.BeginsRotation() {
		return
	}
	for _, m := range r.joinedControlPlanes() {
		p.Incoming = input.Set(append(p.Incoming, r.cluster.KeysNewTo(m.state)...))
	}
}
