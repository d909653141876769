package kube

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Node is what the cluster knows of a machine.
type Node struct {
	Name, UID string
	Created   time.Time
	Ready     bool
	// MachineID is the machine's /etc/machine-id, as its kubelet last reported it.
	MachineID string
	// Addresses are its host names and IP addresses.
	Addresses           []string
	Labels, Annotations map[string]string
	Taints              []Taint
	// KubeletPort is zero until its kubelet has said.
	KubeletPort int

	// byType has the first of the Addresses of each type.
	byType map[string]string
}

// KubeletAddress is where an API server reaches the Node, given its --kubelet-preferred-address-types.
func (n Node) KubeletAddress(preferred string) string {
	for kind := range input.SplitList(cmp.Or(preferred, "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP")) {
		if address := n.byType[kind]; address != "" {
			return address
		}
	}
	return n.Name
}

// Taint is an entry of a Node's spec.taints.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
	// TimeAdded is kept so that an edit does not start others' tolerations anew.
	TimeAdded string `json:"timeAdded,omitempty"`
}

type nodeSpec struct {
	Taints []Taint `json:"taints"`
}

type nodeObject struct {
	Metadata Metadata `json:"metadata"`
	Spec     nodeSpec `json:"spec"`
	Status   struct {
		Conditions Conditions `json:"conditions"`
		Addresses  []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
		Endpoints struct {
			Kubelet struct{ Port int } `json:"kubeletEndpoint"`
		} `json:"daemonEndpoints"`
		NodeInfo struct {
			MachineID string `json:"machineID"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

func (o nodeObject) node() Node {
	n := Node{
		Name: o.Metadata.Name, UID: o.Metadata.UID, Created: o.Metadata.Created,
		Ready: o.Status.Conditions.Ready(), MachineID: o.Status.NodeInfo.MachineID,
		Labels: editable(o.Metadata.Labels), Annotations: editable(o.Metadata.Annotations), Taints: slices.Clone(o.Spec.Taints),
		KubeletPort: o.Status.Endpoints.Kubelet.Port, byType: map[string]string{},
	}
	for _, entry := range o.Status.Addresses {
		n.Addresses, n.byType[entry.Type] = append(n.Addresses, entry.Address), cmp.Or(n.byType[entry.Type], entry.Address)
	}
	return n
}

const nodesPath = "/api/v1/nodes"

func nodePath(name string) string { return nodesPath + "/" + url.PathEscape(name) }

// Nodes lists the cluster's Nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return Collect(ctx, c, Query{Path: nodesPath}, func(o nodeObject) (Node, bool) { return o.node(), true })
}

// Node reads one Node, if it exists.
func (c *Client) Node(ctx context.Context, name string) (Node, bool, error) {
	object, found, err := Get[nodeObject](ctx, c, nodePath(name))
	return object.node(), found, err
}

// DeleteNode removes a Node, if it exists.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return c.Delete(ctx, nodePath(name))
}

// EditNode writes what edit changes in the labels, annotations and taints, unless someone else
// wrote first: then it edits again. For a Node that does not exist, edit is not called.
func (c *Client) EditNode(ctx context.Context, name string, edit func(*Node)) error {
	return update(ctx, c, nodePath(name), "the Node "+name, func(before nodeObject) (string, error) {
		after := before.node()
		edit(&after)
		labels, annotations := diff(before.Metadata.Labels, after.Labels), diff(before.Metadata.Annotations, after.Annotations)
		if len(labels)+len(annotations) == 0 && slices.Equal(before.Spec.Taints, after.Taints) {
			return "", nil
		}
		return toJSON(struct {
			Metadata metadataPatch `json:"metadata"`
			Spec     nodeSpec      `json:"spec"`
		}{metadataPatch{before.Metadata.ResourceVersion, labels, annotations}, nodeSpec{after.Taints}}), nil
	})
}
