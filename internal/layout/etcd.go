package layout

import (
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// EtcdPort is where etcd serves its clients.
const EtcdPort = 2379

// EtcdURLs reads etcd's client URLs as people type them, and returns them sorted.
func EtcdURLs(entries []string) ([]string, error) {
	var urls []string
	for text := range input.SplitList(strings.Join(entries, ",")) {
		if strings.HasPrefix(strings.ToLower(text), "http://") {
			return nil, fmt.Errorf("%s is not an https URL, and the API servers log in to etcd with a certificate; write https://", input.Quote(text))
		}
		endpoint, err := input.ParseEndpoint(text)
		if err != nil {
			return nil, err
		}
		if endpoint.Path != "" {
			return nil, fmt.Errorf(`%s has a path; give a URL such as "https://10.0.0.5:2379"`, input.Quote(text))
		}
		if endpoint.Port == 0 {
			endpoint.Port = EtcdPort
		}
		urls = append(urls, "https://"+endpoint.Authority())
	}
	return input.Set(urls), nil
}
