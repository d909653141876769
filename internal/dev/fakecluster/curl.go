package fakecluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

// curl's exit statuses.
const (
	curlUnresolved   = 6
	curlNoConnection = 7
	curlHTTPError    = 22
	curlBadHandshake = 35
	curlRejected     = 56
	curlBadPair      = 58
	curlUntrusted    = 60
	curlNoCAFile     = 77
	curlOtherKey     = 90
)

// curlOptions has each option that is given, by its long name.
type curlOptions struct {
	url.Values
	targets []string
}

func parseCurl(args []string) (o curlOptions, ok bool) {
	switches := strings.Fields("-q --disable --silent --show-error --globoff --http1.1 --insecure --fail")
	valued := strings.Fields(`--noproxy --max-time --connect-timeout --max-filesize --user-agent --cacert --cert --key --connect-to
		--pinnedpubkey --write-out --output --request --header --data --data-binary`)
	o.Values = url.Values{}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains(switches, arg):
			o.Add(arg, "")
		case slices.Contains(valued, arg) && i+1 < len(args):
			i++
			o.Add(arg, args[i])
		case !strings.HasPrefix(arg, "-"):
			o.targets = append(o.targets, arg)
		default:
			return o, false
		}
	}
	return o, true
}

// last is the value that counts.
func (o curlOptions) last(name string) string {
	if values := o.Values[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (n *Node) curl(args []string, inputFile string) output {
	o, ok := parseCurl(args)
	if !ok {
		return n.unknown("curl", args)
	}
	var all output
	for _, target := range o.targets {
		out := n.fetch(o, target, inputFile)
		all = output{all.stdout + out.stdout, all.stderr + out.stderr, out.status}
	}
	return all
}

func (n *Node) fetch(o curlOptions, target, inputFile string) (out output) {
	answer, err := n.transfer(o, target, inputFile)
	if err == nil && o.Has("--fail") && answer.Status >= http.StatusBadRequest {
		err = &connectionError{curlHTTPError, fmt.Sprint("The requested URL returned error: ", answer.Status)}
	}
	switch failure, isFailure := errors.AsType[*connectionError](err); {
	case isFailure && o.Has("--silent") && !o.Has("--show-error"):
		out.status = failure.status
	case isFailure:
		out = failed(failure.status, "curl: (%d) %s", failure.status, failure.text)
	case o.Has("--output") && o.last("--output") != "-":
		must(os.WriteFile(o.last("--output"), []byte(answer.Body), 0o600))
	default:
		out.stdout = answer.Body
	}
	out.stdout += strings.NewReplacer(`\n`, "\n", "%{http_code}", fmt.Sprintf("%03d", answer.Status)).Replace(o.last("--write-out"))
	return out
}

func (n *Node) transfer(o curlOptions, target, inputFile string) (Response, error) {
	read := func(path string) string {
		content, _ := os.ReadFile(path)
		return string(content)
	}
	from := client{node: n, insecure: o.Has("--insecure"), trust: read(o.last("--cacert")), connectTo: strings.TrimPrefix(o.last("--connect-to"), "::")}
	if o.Has("--cacert") && !from.insecure && len(certificates(from.trust)) == 0 {
		return Response{}, &connectionError{curlNoCAFile, "error setting certificate file: " + o.last("--cacert")}
	}
	if o.Has("--cert") {
		from.pair = pair{read(o.last("--cert")), read(cmp.Or(o.last("--key"), o.last("--cert")))}
		if err := from.pair.check(); err != nil {
			return Response{}, &connectionError{curlBadPair, err.Error()}
		}
	}
	if o.Has("--pinnedpubkey") {
		from.pins = strings.Split(o.last("--pinnedpubkey"), ";")
	}

	request := Request{Method: http.MethodGet, Header: http.Header{}, Body: o.last("--data") + o.last("--data-binary")}
	if path, found := strings.CutPrefix(request.Body, "@"); found {
		request.Body = read(cmp.Or(strings.TrimPrefix(path, "-"), inputFile))
	}
	if o.Has("--data") || o.Has("--data-binary") {
		request.Method = http.MethodPost
	}
	request.Method = cmp.Or(o.last("--request"), request.Method)
	for _, header := range o.Values["--header"] {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, strings.TrimSpace(value))
	}
	return from.send(target, request)
}

// pin is a certificate's key as --pinnedpubkey names it.
func pin(chain string) string {
	digest := sha256.Sum256(certificates(chain)[0].RawSubjectPublicKeyInfo)
	return "sha256//" + base64.StdEncoding.EncodeToString(digest[:])
}

// hostPort is a URL's, with the scheme's port if it has none.
func hostPort(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]))
}
