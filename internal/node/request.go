package node

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Request is one that a machine sends to the API server or the etcd member beside it.
type Request struct {
	Method, URL, Accept, ContentType, Body string
	// CA is the file that must verify the server.
	CA    string
	Login Login

	title string
	limit time.Duration
}

// APIRequest is from the administrator of a control plane.
func (s *State) APIRequest(method, path string) Request {
	return Request{
		title: "api", limit: time.Minute, Method: method, URL: "https://" + s.Service(layout.APIServer).Authority() + path,
		CA: s.Layout.CA(profile.ClusterCA).Cert.Path, Login: s.LoginOf(AdminKubeconfig),
	}
}

// EtcdRequest is from the machine's member of etcd, to the member at a URL.
func (s *State) EtcdRequest(method, url string) Request {
	member := s.Service(layout.Etcd)
	return Request{
		title: "etcd", limit: 10 * time.Second, Method: method, URL: url, ContentType: "application/json",
		CA: member.HostPath(member.Flag("trusted-ca-file")), Login: member.MemberLogin(),
	}
}

// Script prints an answer that ParseResponse reads.
func (r Request) Script() string { return titled(r.title, assemble("request.sh", r.given())) }

func (r Request) given() *shellText {
	var given shellText
	for _, pair := range [][2]string{
		{"method", r.Method}, {"url", r.URL}, {"accept", r.Accept}, {"content_type", r.ContentType}, {"body", r.Body},
		{"ca", r.CA}, {"certificate", r.Login.Cert}, {"key", r.Login.Key}, {"limit", seconds(r.limit)},
	} {
		given.variable(pair[0], pair[1])
	}
	return &given
}

// ParseResponse returns HTTP's status, the body, and the time on the machine's clock.
func ParseResponse(text string) (status int, body string, at time.Time, err error) {
	text = strings.TrimSpace(text)
	end := strings.LastIndexByte(text, '\n') + 1
	var now int64
	if _, err := fmt.Sscanf(text[end:], "k8spki %d %d", &status, &now); err != nil {
		return 0, "", at, errors.New("the server's answer was cut short; the transport must return all that a script prints")
	}
	return status, text[:end], time.Unix(now, 0).UTC(), nil
}

func seconds(d time.Duration) string { return strconv.Itoa(max(1, int(d.Seconds()))) }

// LeaseVerb is what to do with a server's lease.
type LeaseVerb string

// The verbs. Each but Look changes the lease, if it is free or the owner's.
const (
	LookAtLease  LeaseVerb = "look"
	TakeLease    LeaseVerb = "take"
	RenewLease   LeaseVerb = "renew"
	ReleaseLease LeaseVerb = "release"
)

// LeaseScript prints LeaseIsYours unless another owner has the lease, and has used it within its life.
func LeaseScript(verb LeaseVerb, owner string, life time.Duration) string {
	var given shellText
	given.variable("verb", string(verb))
	given.variable("owner", owner)
	given.variable("life", seconds(life))
	return titled("lease", assemble("lease.sh", &given))
}

// LeaseIsYours is the output of a LeaseScript that had its way.
const LeaseIsYours = "yours\n"

// JoinScript runs the machine's kubeadm.sh. members are those of the running etcd that an etcd host joins.
func JoinScript(patience time.Duration, members string) string {
	var given shellText
	given.variable("patience", seconds(patience))
	given.variable("members", members)
	return titled("join", assemble("join.sh", &given))
}
