package provider

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// privateState is the framework's, whose type is not exported.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// recordedKey holds, as JSON, the Unix time at which ready_for_renewal was last judged.
const recordedKey = "judged_at"

func recordTime(ctx context.Context, private privateState, now time.Time) diag.Diagnostics {
	value, _ := json.Marshal(now.Unix()) // a number always encodes
	return private.SetKey(ctx, recordedKey, value)
}

// recordedTime is the start of 1970 if nothing is recorded, and so before any renewal.
func recordedTime(ctx context.Context, private privateState) time.Time {
	var seconds int64
	value, _ := private.GetKey(ctx, recordedKey)
	_ = json.Unmarshal(value, &seconds)
	return time.Unix(seconds, 0)
}

// storedPrivate is private state as the framework writes it into state files, as JSON.
type storedPrivate map[string][]byte

// parsePrivate fails for private state with keys of the framework's own, as after an import.
func parsePrivate(text []byte) (private storedPrivate, ok bool) {
	private = storedPrivate{}
	if len(text) > 0 && json.Unmarshal(text, &private) != nil {
		return nil, false
	}
	_, recorded := private[recordedKey]
	return private, private != nil && (len(private) == 0 || len(private) == 1 && recorded)
}

func (p storedPrivate) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) {
	return p[key], nil
}

func (p storedPrivate) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	p[key] = value
	return nil
}

func (p storedPrivate) bytes() []byte {
	if len(p) == 0 {
		return nil
	}
	text, _ := json.Marshal(p) // a map of strings to bytes always encodes
	return text
}
