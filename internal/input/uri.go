package input

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The tags by which a list of SANs marks a name that is no host's, as OpenSSL's do.
const (
	uriTag   = "URI:"
	emailTag = "email:"
)

var (
	// A host may be called "email" or "urn", so a port alone does not count.
	otherKind   = regexp.MustCompile(`^(?i)(uri|email|mailto|urn|othername|dirname|rid|registered id|upn)\s*:\s*(.*\D.*)$`)
	spiffeID    = regexp.MustCompile(`^(?i)spiffe://`)
	trustDomain = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	localPart   = regexp.MustCompile("^[\\w!#$%&'*+/=?^`{|}~-]+(\\.[\\w!#$%&'*+/=?^`{|}~-]+)*$")
)

// ParseSANs reads a certificate's names: the hosts that ParseNames reads, URIs and email addresses.
func ParseSANs(entries []string) (Names, error) {
	var hosts, uris, emails []string
	for entry := range SplitList(strings.Join(entries, ",")) {
		var kind, text string
		if tagged := otherKind.FindStringSubmatch(entry); tagged != nil {
			kind, text = strings.ToLower(tagged[1]), tagged[2]
		}
		if kind == "urn" || spiffeID.MatchString(entry) {
			kind, text = "uri", entry
		}
		var err error
		switch kind {
		case "":
			hosts = append(hosts, entry)
		case "uri":
			text, err = parseURI(text)
			uris = append(uris, text)
		case "email", "mailto":
			text, err = parseEmail(text)
			emails = append(emails, text)
		default:
			err = errors.New("is a kind of name that Kubernetes does not read and the provider does not write; give hosts, URIs (URI:…) and email addresses (email:…)")
		}
		if err != nil {
			return Names{}, describe(entry, err)
		}
	}
	names, err := ParseNames(hosts)
	if err != nil {
		return Names{}, err
	}
	names.URIs, names.Emails = Set(uris), Set(emails)
	return names, names.CheckLimit()
}

// parseURI leaves all but the scheme and the host as typed: verifiers compare URIs as text.
func parseURI(text string) (string, error) {
	uri, err := url.Parse(text)
	switch {
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "", errSpace
	case err != nil || uri.Scheme == "" || uri.Host == "" && uri.Opaque == "" && uri.Path == "":
		return "", errors.New(`is not an absolute URI; write one such as "spiffe://cluster.local/ns/default/sa/app"`)
	case uri.User != nil:
		return "", errors.New("holds a user name, which everyone who sees the certificate could read; remove it")
	}
	if name := strings.ToLower(uri.Hostname()); name != "" && !trustDomain.MatchString(name) {
		host, err := parseBareHost(name)
		if err != nil {
			return "", err
		}
		port, _ := parsePort(uri.Port())
		uri.Host = Endpoint{Host: host, Port: port}.Authority()
	}
	uri.Host = strings.ToLower(uri.Host)
	if text = uri.String(); strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", errors.New("has characters that a certificate cannot hold; percent-encode what is not ASCII")
	}
	if again, err := url.Parse(text); err != nil || again.String() != text || uri.Host != "" && uri.Hostname() == "" {
		return "", errors.New("is a URI that verifiers would read differently from how it is written; give its host, and percent-encode unusual characters")
	}
	return text, nil
}

func parseEmail(text string) (string, error) {
	local, domain, _ := strings.Cut(text, "@")
	host, err := parseDNS(domain)
	if err != nil || !localPart.MatchString(local) || !IsHostName(host.DNS) {
		return "", errors.New(`is not an email address; write one such as "email:ops@example.com"`)
	}
	return local + "@" + host.DNS, nil
}

// AsHosts is n with each SPIFFE ID cut down to its trust domain, as ParseNames reads one.
func (n Names) AsHosts() Names {
	var hosts []Host
	n.URIs = slices.DeleteFunc(slices.Clone(n.URIs), func(uri string) bool {
		host, err := readSAN(uri)
		if err != nil || !spiffeID.MatchString(uri) {
			return false
		}
		hosts = append(hosts, host)
		return true
	})
	return n.With(hosts...)
}

// Shortened says, one sentence each, which entries give only their host although they may be
// meant as URIs. Of a web address nobody expects more.
func Shortened(entries []string) []string {
	var sentences []string
	for entry := range SplitList(strings.Join(entries, ",")) {
		endpoint, err := splitEndpoint(entry)
		if err == nil && !slices.Contains([]string{"", "http", "https", "spiffe"}, endpoint.scheme) {
			sentences = append(sentences, describe(entry, fmt.Errorf("gives only its host. Write %q if that is meant, or put %s in front for a URI", endpoint.Host, uriTag)).Error())
		}
	}
	return sentences
}
