package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// The types of a request's body.
const (
	JSON       = "application/json"
	MergePatch = "application/merge-patch+json"
)

// Metadata is what every object has.
type Metadata struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Generation      int64             `json:"generation,omitempty"`
	Created         time.Time         `json:"creationTimestamp,omitzero"`
	Deleted         time.Time         `json:"deletionTimestamp,omitzero"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Owners          []Owner           `json:"ownerReferences,omitempty"`
}

// Title is NAMESPACE/NAME.
func (m Metadata) Title() string { return m.Namespace + "/" + m.Name }

// Controller is the owner that manages the object, or zero.
func (m Metadata) Controller() Owner {
	if at := slices.IndexFunc(m.Owners, func(o Owner) bool { return o.Controller }); at >= 0 {
		return m.Owners[at]
	}
	return Owner{}
}

// Owner is an entry of ownerReferences.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller"`
}

// Condition is an entry of an object's status.conditions.
type Condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// Conditions is an object's status.conditions.
type Conditions []Condition

// Ready reports whether the condition Ready is true.
func (c Conditions) Ready() bool { return slices.Contains(c, Condition{"Ready", "True"}) }

// Get reads an object, if it exists.
func Get[V any](ctx context.Context, c *Client, path string) (object V, found bool, err error) {
	answer, err := c.Do(ctx, Request{Method: "GET", Path: path}, StatusNotFound)
	if err != nil || !answer.OK() {
		return object, false, err
	}
	err = decode(answer, path, &object)
	return object, err == nil, err
}

// Put creates an object in a collection, or merges it into the one that is there.
func Put[V any](ctx context.Context, c *Client, collection, name string, object V) error {
	body := toJSON(object)
	answer, err := c.Do(ctx, Request{Method: "POST", Path: collection, Body: body, ContentType: JSON}, StatusConflict)
	if err == nil && !answer.OK() {
		_, err = c.Patch(ctx, collection+"/"+name, body)
	}
	return err
}

// Patch applies a JSON merge patch. It fails on any status but a success or one of those expected.
func (c *Client) Patch(ctx context.Context, path, patch string, expected ...int) (Response, error) {
	return c.Do(ctx, Request{Method: "PATCH", Path: path, Body: patch, ContentType: MergePatch}, expected...)
}

// Delete removes an object, if it exists.
func (c *Client) Delete(ctx context.Context, path string) error {
	_, err := c.Do(ctx, Request{Method: "DELETE", Path: path}, StatusNotFound)
	return err
}

// update reads an object and sends the patch that change makes of it, unless someone else wrote
// first: then it starts again. The patch must name the resourceVersion, or be empty for no change.
func update[V any](ctx context.Context, c *Client, path, title string, change func(V) (patch string, err error)) error {
	return c.Clock.Until(ctx, c.Patience, func() error {
		object, found, err := Get[V](ctx, c, path)
		if !found {
			return err
		}
		patch, err := change(object)
		if err != nil {
			return fmt.Errorf("%s: %w", title, err)
		}
		if patch == "" {
			return nil
		}
		c.Progressf("updating %s", title)
		answer, err := c.Patch(ctx, path, patch, StatusConflict)
		if err == nil && !answer.OK() {
			return poll.NotYet("something else keeps changing %s; stop it", title)
		}
		return err
	})
}

// mapPatch is a merge patch for a map of strings, in which nil removes a key.
type mapPatch map[string]*string

func diff(before, after map[string]string) mapPatch {
	patch := mapPatch{}
	for key := range before {
		if _, kept := after[key]; !kept {
			patch[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			patch[key] = &value
		}
	}
	return patch
}

type metadataPatch struct {
	ResourceVersion string   `json:"resourceVersion,omitempty"`
	Labels          mapPatch `json:"labels,omitempty"`
	Annotations     mapPatch `json:"annotations,omitempty"`
}

// editable is a copy of values that can be written to, even if values is nil.
func editable(values map[string]string) map[string]string { return maps.Collect(maps.All(values)) }

func decode[V any](answer Response, path string, into *V) error {
	if json.Unmarshal([]byte(answer.Body), into) != nil || !strings.HasPrefix(strings.TrimSpace(answer.Body), "{") {
		return fmt.Errorf("the API's answer to %s is not the JSON that was expected; the transport must return just what a script prints", path)
	}
	return nil
}

func toJSON[V any](value V) string {
	text, _ := json.Marshal(value) // only plain structs come here
	return string(text)
}
