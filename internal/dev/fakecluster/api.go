package fakecluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Object is an object of the API, of any kind, as JSON decodes.
type Object map[string]any

// at follows field names, and is nil where one is missing.
func (o Object) at(fields ...string) any {
	var value any = map[string]any(o)
	for _, field := range fields {
		object, _ := value.(map[string]any)
		value = object[field]
	}
	return value
}

// Text is a field's value, as JSON unless it is a string. It is empty if the field is missing.
func (o Object) Text(fields ...string) string {
	switch value := o.at(fields...).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return toJSON(value)
	}
}

// Map is a field that maps names to strings.
func (o Object) Map(fields ...string) (values map[string]string) {
	_ = json.Unmarshal([]byte(o.Text(fields...)), &values) // nil if it is missing
	return values
}

func toJSON[V any](value V) string {
	text, err := json.Marshal(value)
	must(err)
	return string(text)
}

// merge is a JSON merge patch (RFC 7386).
func merge(into, patch map[string]any) map[string]any {
	if into == nil {
		into = map[string]any{}
	}
	for key, value := range patch {
		old, _ := into[key].(map[string]any)
		if fields, isObject := value.(map[string]any); isObject {
			value = merge(old, fields)
		}
		if into[key] = value; value == nil {
			delete(into, key)
		}
	}
	return into
}

// objectPath matches a collection or an object: its group, namespace, kind and name.
var objectPath = regexp.MustCompile(`^(/api/v1|/apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))??/([^/]+)(?:/([^/]+))?$`)

func nodePath(name string) string { return "/api/v1/nodes/" + name }

// pathOf is that of a core object of a kind, for NAMESPACE/NAME.
func pathOf(kind, title string) string {
	return "/api/v1/namespaces/" + path.Dir(title) + "/" + kind + "/" + path.Base(title)
}

// Get is nil if there is no object at a path. The controllers have had their turn.
func (c *Cluster) Get(path string) Object {
	c.runControllers(path)
	return c.objects[path]
}

// Put makes an object from JSON, in place of any other at its path.
func (c *Cluster) Put(path, text string) {
	parts := objectPath.FindStringSubmatch(path)
	metadata := map[string]any{"name": parts[4], "uid": c.newUID(), "creationTimestamp": c.Now().Format(time.RFC3339), "generation": 1}
	if parts[2] != "" {
		metadata["namespace"] = parts[2]
	}
	c.objects[path] = Object{"metadata": metadata}
	c.Patch(path, text)
}

// Patch merges JSON into an object that exists.
func (c *Cluster) Patch(path, text string) {
	var patch Object
	must(json.Unmarshal([]byte(text), &patch))
	object := c.objects[path]
	before, spec := toJSON(object), object.Text("spec")
	if merge(object, patch); toJSON(object) == before {
		return
	}
	metadata := map[string]any{"resourceVersion": fmt.Sprint(c.next())}
	if spec != "" && spec != object.Text("spec") {
		generation, _ := strconv.Atoi(object.Text("metadata", "generation"))
		metadata["generation"] = generation + 1
	}
	merge(object, Object{"metadata": metadata})
}

// Delete removes an object.
func (c *Cluster) Delete(path string) { delete(c.objects, path) }

// ConfigMap is the data of NAMESPACE/NAME.
func (c *Cluster) ConfigMap(title string) map[string]string {
	return c.Get(pathOf("configmaps", title)).Map("data")
}

// SetConfigMap sets one key, and makes the ConfigMap if need be.
func (c *Cluster) SetConfigMap(title, key, value string) {
	c.upsert(pathOf("configmaps", title), toJSON(map[string]map[string]string{"data": {key: value}}))
}

func (c *Cluster) upsert(path, text string) {
	if c.objects[path] == nil {
		c.Put(path, "{}")
	}
	c.Patch(path, text)
}

// Secret is the decoded data of NAMESPACE/NAME.
func (c *Cluster) Secret(title string) map[string]string {
	data := c.objects[pathOf("secrets", title)].Map("data")
	for key, value := range data {
		data[key] = decode(value)
	}
	return data
}

// List has the paths in a collection, in order.
func (c *Cluster) List(collection string) (paths []string) {
	wanted := objectPath.FindStringSubmatch(collection)
	for _, path := range slices.Sorted(maps.Keys(c.objects)) {
		if !strings.Contains(path, "/"+wanted[3]+"/") {
			continue
		}
		if parts := objectPath.FindStringSubmatch(path); parts[1] == wanted[1] && parts[3] == wanted[3] && (wanted[2] == "" || parts[2] == wanted[2]) {
			paths = append(paths, path)
		}
	}
	return paths
}

func status(code int, message string) Response {
	return Response{code, fmt.Sprintf(`{"kind":"Status","code":%d,"message":%q}`, code, message)}
}

func (c *Cluster) serveObjects(request Request) Response {
	at := request.URL.Path
	parts := objectPath.FindStringSubmatch(at)
	var body Object
	switch {
	case path.Base(at) == "eviction":
		return c.evict(path.Dir(at))
	case parts == nil:
		return status(http.StatusNotFound, "the server could not find the requested resource")
	case request.Method == http.MethodGet && parts[4] == "":
		return c.page(at, request.URL.Query())
	case request.Body != "" && json.Unmarshal([]byte(request.Body), &body) != nil:
		return status(http.StatusBadRequest, "the body is not JSON")
	case request.Method == http.MethodPost:
		if at += "/" + body.Text("metadata", "name"); c.objects[at] != nil {
			return status(http.StatusConflict, "already exists")
		}
		c.Put(at, request.Body)
		c.note(request.Method, at)
		return Response{http.StatusCreated, toJSON(c.objects[at])}
	case c.objects[at] == nil:
		return status(http.StatusNotFound, parts[3]+" "+parts[4]+" not found")
	case request.Method == http.MethodGet:
		return Response{http.StatusOK, toJSON(c.objects[at])}
	case request.Method == http.MethodDelete:
		c.Delete(at)
	case request.Method != http.MethodPatch || request.Header.Get("Content-Type") != "application/merge-patch+json":
		return status(http.StatusUnsupportedMediaType, "only a merge patch is understood here")
	case !slices.Contains([]string{"", c.objects[at].Text("metadata", "resourceVersion")}, body.Text("metadata", "resourceVersion")):
		return status(http.StatusConflict, "the object has been modified")
	default:
		c.Patch(at, request.Body)
	}
	c.note(request.Method, at)
	return Response{http.StatusOK, toJSON(c.objects[at])}
}

func (c *Cluster) page(collection string, query url.Values) Response {
	limit, _ := strconv.Atoi(query.Get("limit"))
	items, last, next := []Object{}, "", ""
	for _, path := range c.List(collection) {
		object := c.objects[path]
		field := func(name string) string { return object.Text(strings.Split(name, ".")...) }
		label := func(name string) string { return object.Text("metadata", "labels", name) }
		if path <= query.Get("continue") || !selects(query.Get("fieldSelector"), field) || !selects(query.Get("labelSelector"), label) {
			continue
		}
		if limit > 0 && len(items) == limit {
			next = last
			break
		}
		items, last = append(items, object), path
	}
	return Response{http.StatusOK, fmt.Sprintf(`{"metadata":{"continue":%q},"items":%s}`, next, toJSON(items))}
}

// selects takes terms of the forms NAME, NAME=VALUE and NAME!=VALUE.
func selects(selector string, value func(name string) string) bool {
	for term := range strings.FieldsFuncSeq(selector, func(r rune) bool { return r == ',' }) {
		name, wanted, compares := strings.Cut(term, "=")
		name, negated := strings.CutSuffix(name, "!")
		if compares && (value(name) == wanted) == negated || !compares && value(name) == "" {
			return false
		}
	}
	return true
}
