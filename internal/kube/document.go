package kube

import (
	"context"
	"fmt"

	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// document parses one of the ConfigMap's keys.
func (m ConfigMap) document(key string) (*yamldoc.Document, error) {
	d, err := yamldoc.Parse(m.Data[key])
	if err != nil {
		return nil, fmt.Errorf("its %s is not a YAML mapping; mend it with `kubectl -n %s edit configmap %s`", key, m.Metadata.Namespace, m.Metadata.Name)
	}
	return d, nil
}

func (m ConfigMap) editDocument(key string, edit func(*yamldoc.Document) error) error {
	d, err := m.document(key)
	if err != nil {
		return err
	}
	if err := edit(d); err != nil {
		return err
	}
	m.Data[key], err = d.Text()
	return err
}

// EditKubeletConfig edits the KubeletConfiguration that a node gets when it joins or is upgraded.
func (c *Client) EditKubeletConfig(ctx context.Context, edit func(*yamldoc.Document) error) error {
	return c.EditConfigMap(ctx, SystemNamespace, "kubelet-config", func(m *ConfigMap) error { return m.editDocument("kubelet", edit) })
}
