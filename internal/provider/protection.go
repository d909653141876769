package provider

import (
	"context"
	"crypto"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// rootModel is a resource whose key may be a cluster's root of trust. This file has the ways
// of losing that key which Terraform decides on by itself: a deletion, and a forced replacement.
type rootModel interface {
	// rootName is empty where the key is no root after all.
	rootName() string
	// guard is the argument in_use, and the way to object while that is true.
	guard() (inUse types.Bool, guard *guardModel)
}

const (
	protectionArgument = "deletion_protection"

	// rotateInstead is in the words of the cluster module, which is what sets in_use and running.
	rotateInstead = "To change a running cluster's roots safely, use ca_rotation. To go ahead all the same, set allow_trust_change = true for one apply"

	// destroyAdvice follows an error that no postcondition can stand in for. `terraform destroy` begins with
	// an ordinary plan, which a provider cannot tell from any other.
	destroyAdvice = "If you meant to destroy, run `terraform destroy -refresh=false`, which skips this check."
)

func protectionAttribute(description string) attributes {
	return attributes{protectionArgument: schema.BoolAttribute{Optional: true, MarkdownDescription: description + " To lift it, apply `false` first."}}
}

func keyProtectionAttribute() attributes {
	return protectionAttribute("Refuses a plan that destroys or replaces the resource; for a tainted one, the apply. " +
		"Left unset, it refuses only a plan in which the resource has left the configuration with the key in the state, and lets `terraform destroy` pass.")
}

func refuseDeletion(r *report, what string) {
	r.AddError("Refused by "+protectionArgument, protectionArgument+" forbids "+what+", first apply "+protectionArgument+" = false on its own.")
}

// soleKeyMark is set in the private state of a root whose key is in the state, unless something
// else guards it or the user has set deletion_protection to false.
const soleKeyMark = "sole_key"

// markSoleKey is called with what an apply was given, and with its result.
func (l lifecycle[M, P]) markSoleKey(ctx context.Context, config tfsdk.Config, state tfsdk.State, private privateState) diag.Diagnostics {
	written, isRoot := any(P(new(M))).(rootModel)
	if !isRoot || state.Raw.IsNull() {
		return nil
	}
	var (
		protected types.Bool
		key       types.String
	)
	r := report{config.Get(ctx, written)}
	r.Append(state.GetAttribute(ctx, path.Root(protectionArgument), &protected)...)
	r.Append(state.GetAttribute(ctx, path.Root(storedKey), &key)...)
	inUse, _ := written.guard()
	r.Append(setPrivate(ctx, private, soleKeyMark, inUse.IsNull() && protected.IsNull() && given(key))...)
	return r.Diagnostics
}

// planRootDeletion refuses the removal of a sole key, which is any deletion but that of `terraform destroy`.
func planRootDeletion(prior rootModel, stored credential.Stored, removesSoleKey bool, r *report) {
	switch name := prior.rootName(); {
	case stored.Protected:
		refuseDeletion(r, "destroying this key. If it has another address now, add a moved block. To give it up on purpose")
	case name != "" && removesSoleKey:
		refuseRemoval(r, "The "+name+" is gone from the configuration, and with this plan its key would leave the state for good.")
	case name != "" && stored.KeyPEM != nil:
		r.AddWarning("Destroying a private key for good", "With the "+name+", its key leaves the state. That is intended once a rotation finishes, "+
			"when the cluster goes, or when the same key comes from elsewhere. Otherwise undo the change, or add a moved block.")
	}
}

// storedRoot is left in the planned private state. To replace a resource, Terraform plans again
// without the state but with that, so it shows there. It drops the warnings of that second plan.
type storedRoot struct {
	Protected bool
	KeyHash   string
	// Changes tells a replacement that the configuration causes from one that is forced.
	Changes bool
}

const storedRootKey = "kept_root"

func planRoot(ctx context.Context, root rootModel, wanted credential.Wanted, stored *credential.Stored, d credential.Decision, private privateState, r *report) {
	hashOf := func(key crypto.PublicKey) string {
		if key == nil {
			return ""
		}
		hash, _ := pki.KeyHash(key) // it was parsed, so it encodes
		return hash
	}
	if stored != nil {
		r.Append(setPrivate(ctx, private, storedRootKey, storedRoot{Protected: stored.Protected, KeyHash: hashOf(stored.Public()), Changes: d.Action == credential.Replace})...)
		return
	}
	before, hash := getPrivate[*storedRoot](ctx, private, storedRootKey), hashOf(d.Material.Public)
	// A store gives its newest version of a key.
	getsAnotherKey := wanted.Key.Argument == "" || before != nil && (hash != "" && hash != before.KeyHash || before.Changes && wanted.Key.IsUnknown())
	switch inUse, guard := root.guard(); {
	case before != nil && (before.Protected || wanted.Protected):
		refuseDeletion(r, "replacing the "+wanted.Title+". Leave it out of -replace and replace_triggered_by. To replace it on purpose")
	case !getsAnotherKey || !inUse.ValueBool():
	case before != nil:
		guard.object(r, "in_use", fmt.Errorf("the %s would get another key, which no node trusts. %s", wanted.Title, rotateInstead))
	default:
		guard.object(r, "in_use", fmt.Errorf("the %s would be made anew, with a key that no node trusts. If it is tainted, run `terraform untaint` on it. "+
			"If it came from existing_cas, put that entry back. %s", wanted.Title, rotateInstead))
	}
}
