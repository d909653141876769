package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
)

const (
	// pageSize keeps a page of pods to a few megabytes.
	pageSize = 500
	// maxRestarts bounds a list whose page token keeps expiring. A token lasts about five minutes.
	maxRestarts = 3
	// acceptMetadata falls back on whole objects.
	acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Query names the objects of a list.
type Query struct {
	// Path is the collection's. Fields and Labels are selectors.
	Path, Fields, Labels string
	// MetadataOnly leaves the rest of each object on the server.
	MetadataOnly bool
}

// Object is an object of any kind, as a Query with MetadataOnly returns it.
type Object struct {
	Metadata Metadata `json:"metadata"`
}

// List reads a whole collection.
func List[V any](ctx context.Context, c *Client, query Query) ([]V, error) {
	return Collect(ctx, c, query, func(object V) (V, bool) { return object, true })
}

// Collect reads a collection page by page, and holds on only to what keep makes of each object.
// If a page token expires the list starts again, so keep may see an object twice.
func Collect[V, R any](ctx context.Context, c *Client, query Query, keep func(V) (R, bool)) ([]R, error) {
	var (
		kept     []R
		next     string
		restarts int
	)
	for size := pageSize; ; {
		answer, err := c.Do(ctx, query.page(size, next), StatusGone)
		switch {
		case errors.Is(err, ErrTooLarge) && size > 1:
			size = max(1, size/4)
			continue
		case err != nil:
			return nil, err
		case answer.Status == StatusGone && restarts == maxRestarts:
			return nil, fmt.Errorf("the list %s expired %d times before its last page was read; try again when the API is less busy", query.Path, restarts+1)
		case answer.Status == StatusGone:
			kept, next, restarts = nil, "", restarts+1
			continue
		}
		var page struct {
			Metadata struct {
				Continue string `json:"continue"`
			} `json:"metadata"`
			Items []V `json:"items"`
		}
		if err := decode(answer, query.Path, &page); err != nil {
			return nil, err
		}
		for _, object := range page.Items {
			if result, wanted := keep(object); wanted {
				kept = append(kept, result)
			}
		}
		if next = page.Metadata.Continue; next == "" {
			return kept, nil
		}
	}
}

func (q Query) page(size int, next string) Request {
	values := url.Values{"limit": {strconv.Itoa(size)}}
	for name, value := range map[string]string{"fieldSelector": q.Fields, "labelSelector": q.Labels, "continue": next} {
		if value != "" {
			values.Set(name, value)
		}
	}
	request := Request{Method: "GET", Path: q.Path + "?" + values.Encode()}
	if q.MetadataOnly {
		request.Accept = acceptMetadata
	}
	return request
}

// DeletedNamespaces is the set of namespaces that are being deleted. Controllers no longer look
// after their objects, and a finalizer can keep them for ever, so nothing should wait for one.
func (c *Client) DeletedNamespaces(ctx context.Context) (map[string]bool, error) {
	namespaces, err := List[Object](ctx, c, Query{Path: "/api/v1/namespaces", Fields: "status.phase=Terminating", MetadataOnly: true})
	deleted := map[string]bool{}
	for _, namespace := range namespaces {
		deleted[namespace.Metadata.Name] = true
	}
	return deleted, err
}
