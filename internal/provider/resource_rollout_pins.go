package provider

import (
	"context"
	"maps"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// pinHandover carries the host keys that a failed first apply has pinned to the next one.
//
// Terraform taints a resource whose creation failed, and shows its state to neither the plan nor the
// creation that follow. But the same process reads it before the one, and deletes it before the other.
type pinHandover struct {
	mutex sync.Mutex
	// byBastion keeps apart networks that may use the same addresses.
	byBastion map[string]rolloutMemory
}

// keep notes the pins of a rollout that has never finished.
func (h *pinHandover) keep(ctx context.Context, state tfsdk.State, private privateState) diag.Diagnostics {
	if rawAttributes(state.Raw).text("finished_at") != "" {
		return nil
	}
	var r report
	memory := recall(ctx, private, &r)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.byBastion == nil {
		h.byBastion = map[string]rolloutMemory{}
	}
	kept := h.byBastion[memory.Bastion]
	h.byBastion[memory.Bastion] = rolloutMemory{Pins: merged(kept.Pins, memory.Pins), Triggers: merged(kept.Triggers, memory.Triggers)}
	return r.Diagnostics
}

func merged(first, second map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, first)
	maps.Copy(all, second)
	return all
}

// recall is what a new rollout starts with.
func (h *pinHandover) recall(m rolloutModel) rolloutMemory {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.byBastion[m.bastionHost()]
}

// clear is for a process that serves one run after another.
func (h *pinHandover) clear() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.byBastion = nil
}
