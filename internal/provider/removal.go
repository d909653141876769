package provider

import (
	"crypto/sha256"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// refreshLog tells `terraform destroy` from a plan that merely lacks a resource's block, which
// ask a provider the same question. An ordinary plan refreshes a resource and then plans its end.
// A destroy refreshes in one pass, configures the provider anew, and plans the end in another.
// With -refresh=false every plan looks like a destroy, which is the way through on purpose.
type refreshLog struct{ states sync.Map }

func (l *refreshLog) clear()                     { l.states.Clear() }
func (l *refreshLog) record(state tftypes.Value) { l.states.Store(stateDigest(state), true) }

func (l *refreshLog) has(state tftypes.Value) bool {
	_, found := l.states.Load(stateDigest(state))
	return found
}

func stateDigest(state tftypes.Value) [sha256.Size]byte { return sha256.Sum256([]byte(state.String())) }

func refuseRemoval(r *report, harm string) {
	r.AddError("A root of trust would be lost", harm+" If it has another address now, add a moved block.\n\n"+
		"To give it up on purpose, run the same command with -refresh=false, as in `terraform apply -refresh=false`. "+
		"`terraform destroy` needs that only once the block is gone from the configuration.")
}
