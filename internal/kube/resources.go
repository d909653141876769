package kube

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
)

// Resource is a kind of object, and where the API and etcd have it.
type Resource struct {
	// Folder follows the API server's prefix in etcd's keys, and ends with a slash.
	Folder string

	api, plural string
}

// Path is the API's for the rest of an object's key in etcd, which is NAME or NAMESPACE/NAME.
func (r Resource) Path(rest string) string {
	if namespace, name, found := strings.Cut(rest, "/"); found {
		return r.api + "/namespaces/" + url.PathEscape(namespace) + "/" + r.plural + "/" + url.PathEscape(name)
	}
	return r.api + "/" + r.plural + "/" + url.PathEscape(rest)
}

// FindResource takes a plural and its group, as in "secrets" or "widgets.example.com". It reports false if the cluster has no such resource.
func (c *Client) FindResource(ctx context.Context, name string) (resource Resource, found bool, err error) {
	plural, group, _ := strings.Cut(name, ".")
	// These few are stored under the names that they had at first.
	folder := map[string]string{
		"nodes": "minions", "services": "services/specs", "endpoints": "services/endpoints", "replicationcontrollers": "controllers", "ingresses.networking.k8s.io": "ingress",
		"customresourcedefinitions.apiextensions.k8s.io": group + "/" + plural, "apiservices.apiregistration.k8s.io": group + "/" + plural,
	}[name]
	resource = Resource{Folder: cmp.Or(folder, plural) + "/", api: "/api/v1", plural: plural}
	if name == "secrets" {
		return resource, true, nil
	}
	versions := []string{"v1"}
	if group != "" {
		served, _, err := Get[struct{ Versions []struct{ Version string } }](ctx, c, "/apis/"+group)
		if versions = nil; err != nil {
			return resource, false, err
		}
		for _, version := range served.Versions {
			versions = append(versions, version.Version)
		}
		_, isCustom, err := Get[Object](ctx, c, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+name)
		if err != nil {
			return resource, false, err
		}
		if isCustom {
			resource.Folder = group + "/" + plural + "/"
		}
	}
	for _, version := range versions {
		if group != "" {
			resource.api = "/apis/" + group + "/" + version
		}
		listed, _, err := Get[struct{ Resources []struct{ Name string } }](ctx, c, resource.api)
		if found = slices.ContainsFunc(listed.Resources, func(r struct{ Name string }) bool { return r.Name == plural }); found || err != nil {
			return resource, found, err
		}
	}
	return resource, false, nil
}
