package node

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// StoredObject is one key of etcd, without the object's data.
type StoredObject struct {
	Key string
	// Head is the start of its value if that is encrypted, and otherwise empty.
	Head string
}

// StoredPage is how many objects one StoredScript asks for.
const StoredPage = 500

// EtcdPrefix begins every key of the machine's API server, and ends with a slash.
func (s *State) EtcdPrefix() string {
	return path.Join("/", cmp.Or(s.Service(layout.APIServer).Flag("etcd-prefix"), "registry")) + "/"
}

// StoredScript asks etcd at a URL, as the machine's API server does, for the objects under a prefix whose keys come
// after another. It prints an answer that ParseStored reads.
func (s *State) StoredScript(url, prefix, after string) string {
	server, end := s.Service(layout.APIServer), []byte(prefix)
	end[len(end)-1]++
	body, _ := json.Marshal(struct { // it holds only bytes and a number
		Key   []byte `json:"key"`
		End   []byte `json:"range_end"`
		Limit int    `json:"limit"`
	}{[]byte(cmp.Or(after, prefix) + "\x00"), end, StoredPage})
	file := func(flag string) string { return server.HostPath(server.Flag(flag)) }
	request := Request{
		limit: time.Minute, Method: "POST", URL: url + "/v3/kv/range", ContentType: "application/json", Body: string(body),
		CA: file("etcd-cafile"), Login: Login{file("etcd-certfile"), file("etcd-keyfile")},
	}
	return titled("stored", assemble("stored.sh", request.given()))
}

// ParseStored returns fewer than StoredPage objects only for the last page.
func ParseStored(text string) ([]StoredObject, error) {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if last := lines[len(lines)-1]; last != "k8spki 200 0" {
		return nil, fmt.Errorf("etcd's answer is incomplete (the HTTP status and curl's exit status: %.40q)", strings.TrimPrefix(last, "k8spki "))
	}
	var objects []StoredObject
	for _, line := range lines[:len(lines)-1] {
		encodedKey, encodedHead, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, err := base64.StdEncoding.DecodeString(encodedKey)
		head, headErr := base64.StdEncoding.DecodeString(encodedHead[:len(encodedHead)/4*4])
		if err != nil || headErr != nil {
			return nil, errGarbled
		}
		objects = append(objects, StoredObject{string(key), string(head)})
	}
	return objects, nil
}

// RewriteScript has the machine's API server store objects again, by a patch that changes nothing. It prints an answer that ParseRewrite reads.
func (s *State) RewriteScript(paths []string) string {
	request := s.APIRequest("PATCH", "")
	request.ContentType, request.Body = "application/merge-patch+json", "{}"
	given := request.given()
	given.list("each_path", quotedRows(paths))
	return titled("rewrite", assemble("rewrite.sh", given))
}

// ParseRewrite returns HTTP's status for each of count objects, and the API's answer to the first that it refused.
func ParseRewrite(text string, count int) (statuses []int, refusal string, err error) {
	first, refusal, _ := strings.Cut(text, "\n")
	for field := range strings.FieldsSeq(first) {
		status, _ := strconv.Atoi(field) // zero stands for no answer
		statuses = append(statuses, status)
	}
	if len(statuses) != count {
		return nil, "", errCutShort
	}
	return statuses, refusal, nil
}

// PutScript writes files without the machine's lock, which kubeadm holds while it waits for an API server that needs them.
func PutScript(files []userdata.File) string {
	var (
		given shellText
		rows  []string
	)
	for _, file := range files {
		rows = append(rows, words(file.Path, fmt.Sprintf("%o", uint32(file.Mode)), file.Content))
	}
	given.list("each_file", rows)
	return titled("put", assemble("put.sh", &given))
}
