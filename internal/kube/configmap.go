package kube

import "context"

// ConfigMap is the object of that kind.
type ConfigMap struct {
	Metadata Metadata          `json:"metadata"`
	Data     map[string]string `json:"data"`
}

// SystemNamespace holds most of the cluster's own objects.
const SystemNamespace = "kube-system"

func configMapsPath(namespace string) string {
	return "/api/v1/namespaces/" + namespace + "/configmaps"
}

// ReadConfigMap reads a ConfigMap, if it exists.
func (c *Client) ReadConfigMap(ctx context.Context, namespace, name string) (ConfigMap, bool, error) {
	return Get[ConfigMap](ctx, c, configMapsPath(namespace)+"/"+name)
}

// PutConfigMap creates a ConfigMap, or sets these keys in the one that is there.
func (c *Client) PutConfigMap(ctx context.Context, namespace, name string, data map[string]string) error {
	return Put(ctx, c, configMapsPath(namespace), name, ConfigMap{Metadata: Metadata{Name: name}, Data: data})
}

// EditConfigMap writes what edit changes in the data and the annotations, unless someone else wrote
// first: then it edits again. A ConfigMap that is missing or has no data is left so, since a cluster
// need not have each of kubeadm's.
func (c *Client) EditConfigMap(ctx context.Context, namespace, name string, edit func(*ConfigMap) error) error {
	return update(ctx, c, configMapsPath(namespace)+"/"+name, "the ConfigMap "+namespace+"/"+name, func(before ConfigMap) (string, error) {
		if before.Data == nil {
			return "", nil
		}
		after := ConfigMap{Metadata: before.Metadata, Data: editable(before.Data)}
		after.Metadata.Annotations = editable(before.Metadata.Annotations)
		if err := edit(&after); err != nil {
			return "", err
		}
		data, annotations := diff(before.Data, after.Data), diff(before.Metadata.Annotations, after.Metadata.Annotations)
		if len(data)+len(annotations) == 0 {
			return "", nil
		}
		return toJSON(struct {
			Metadata metadataPatch `json:"metadata"`
			Data     mapPatch      `json:"data,omitempty"`
		}{metadataPatch{ResourceVersion: before.Metadata.ResourceVersion, Annotations: annotations}, data}), nil
	})
}
