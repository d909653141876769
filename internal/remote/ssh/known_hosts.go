package ssh

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	gossh "golang.org/x/crypto/ssh"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// MaxKnownHosts is the size limit of known_hosts.
const MaxKnownHosts = 4 << 20

const (
	authorityMarker = "@cert-authority"
	revokedMarker   = "@revoked"
)

// hostKeys says which hosts are trusted.
type hostKeys struct {
	// known waits for the first connection, because the library reads only files.
	known     func() (*knownhosts.HostKeyDB, error)
	acceptNew bool
	// unreadable is the fault of the first line that was passed over. Such a line may be any
	// host's, so while there is one, no host is taken for new.
	unreadable error
}

// splitLines also takes breaks that were escaped for JSON or a shell, and never turned back.
func splitLines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if !strings.Contains(input.Trim(text), "\n") { // otherwise it is a comment's, as in CORP\nina
		text = strings.NewReplacer(`\r\n`, "\n", `\n`, "\n").Replace(text)
	}
	return strings.Split(text, "\n")
}

// readHostKeys reads each line itself, since the library does not say which ones it skips.
func readHostKeys(text string, acceptNew bool) (hostKeys, error) {
	if len(text) > MaxKnownHosts {
		return hostKeys{}, fmt.Errorf("the value has %d bytes, over the limit of 4 MiB; give only the cluster's hosts", len(text))
	}
	var clean strings.Builder
	hosts := hostKeys{acceptNew: acceptNew, known: sync.OnceValues(func() (*knownhosts.HostKeyDB, error) { return load(clean.String()) })}
	for i, line := range splitLines(text) {
		if strings.Contains(line, "PRIVATE KEY") {
			return hostKeys{}, fmt.Errorf("line %d begins a private key, where only public ones belong; check for swapped arguments", i+1)
		}
		entries, unread, err := readLine(strings.Fields(input.Trim(line)))
		clean.WriteString(entries)
		switch {
		case err == nil:
		case slices.ContainsFunc(unread, revokes): // skipping a damaged @revoked line would leave its key trusted
			return hostKeys{}, fmt.Errorf("line %d is to revoke a key, but %w", i+1, err)
		case hosts.unreadable == nil:
			hosts.unreadable = fmt.Errorf("line %d %w", i+1, err)
		}
	}
	switch {
	case clean.Len() > 0:
	case hosts.unreadable != nil:
		return hostKeys{}, hosts.unreadable
	case !acceptNew:
		return hostKeys{}, errors.New("no host key is given, so no host could be verified; set known_hosts to what ssh-keyscan prints, or accept_new_host_keys = true")
	}
	return hosts, nil
}

func revokes(word string) bool {
	return word[0] == '@' && input.Meant(word, []string{revokedMarker}) != ""
}

var errNotAnEntry = errors.New("is not a host, a key's type and the key; copy it again from what ssh-keyscan prints")

// readLine returns a line's entries as the library takes them. It has several if lines were joined
// by spaces, as a shell or a form's field does. With an error come the words that were not read.
func readLine(words []string) (entries string, unread []string, err error) {
	if isComment(words) {
		return "", nil, nil
	}
	if len(words) == 1 && words[0][0] != '@' {
		return "", words, errors.New("is a single word; if it is a path, write file(PATH)")
	}
	var clean strings.Builder
	for at := indexOfKey(words); at >= 0; at = indexOfKey(words) {
		hosts, err := readHosts(words[:at], clean.Len() > 0)
		if err != nil {
			return clean.String(), words, err
		}
		clean.WriteString(hosts + " " + words[at] + " " + words[at+1] + "\n")
		words = words[at+2:]
	}
	// What is left is a comment, unless it is a damaged entry. Every key begins with zero bytes.
	if clean.Len() == 0 || slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "AAAA") || revokes(word) }) {
		return clean.String(), words, errNotAnEntry
	}
	return clean.String(), nil, nil
}

// isComment is also true of a blank line, and of one entry that was commented out. It is false
// where a comment has swallowed the lines that were joined to it.
func isComment(words []string) bool {
	if len(words) == 0 || words[0][0] != '#' {
		return len(words) == 0
	}
	first := indexOfKey(words)
	return first < 0 || !isScanRemark(words) && indexOfKey(words[first+2:]) < 0
}

// isScanRemark reports whether words begin with what ssh-keyscan prints of a server: # HOST:PORT SSH-2.0-….
func isScanRemark(words []string) bool {
	return len(words) > 2 && words[0] == "#" && strings.HasPrefix(words[2], "SSH-")
}

// indexOfKey finds a key's type that the key follows.
func indexOfKey(words []string) int {
	for at := 0; at+1 < len(words); at++ {
		if key, _, _, _, err := gossh.ParseAuthorizedKey([]byte(words[at] + " " + words[at+1])); err == nil && key.Type() == words[at] {
			return at
		}
	}
	return -1
}

// hostPatterns is one hashed name, or a list of patterns (sshd(8), SSH_KNOWN_HOSTS FILE FORMAT).
var hostPatterns = regexp.MustCompile(`^(\|1(\|[A-Za-z0-9+/]{27}=){2}|(!?(\[[^\[\],]+\]:[\d*?]+|[^\[\]|!,@#"'“”‘’]+)(,|$))+)$`)

// readHosts takes the words before a key, and returns its marker and its hosts.
func readHosts(words []string, followsEntry bool) (string, error) {
	if len(words) == 0 || words[len(words)-1] == authorityMarker || words[len(words)-1] == revokedMarker {
		return "", errors.New("is a key without a host; put the host's address and a space before it")
	}
	before, hosts, marker := words[:len(words)-1], words[len(words)-1], ""
	if last := len(before) - 1; last >= 0 && (before[last] == authorityMarker || before[last] == revokedMarker) {
		before, marker = before[:last], before[last]+" "
	}
	if followsEntry && len(before) > 0 && !strings.ContainsAny(before[0][:1], "#@") {
		before = before[1:] // the last key's comment, such as root@cp-1
	}
	// After any other words the key may be one that a comment only mentions, or a revoked one.
	for at, word := range before {
		if word[0] == '@' || (at == 0 || word[0] == '#') && !isScanRemark(before[at:]) {
			return "", errNotAnEntry
		}
	}
	switch {
	case !hostPatterns.MatchString(hosts):
		return "", errors.New("has a damaged host; write it as HOST or [HOST]:PORT, as ssh-keyscan does")
	case hosts[0] != '|':
		hosts = canonicalPatterns(hosts)
	}
	return marker + hosts, nil
}

// needlessBrackets are those that known_hosts puts round any host with a port, and an address only round IPv6.
var needlessBrackets = regexp.MustCompile(`^\[([^:]*)\]`)

// canonicalPatterns spells each host as it is dialled. The library compares text, so an entry with
// capitals, a trailing dot or another form of an IPv6 address would match nothing.
func canonicalPatterns(list string) string {
	patterns := strings.Split(strings.ToLower(list), ",")
	for i, pattern := range patterns {
		host := strings.TrimPrefix(pattern, "!")
		if address, err := ParseAddress(needlessBrackets.ReplaceAllString(host, "$1"), 0); err == nil {
			patterns[i] = pattern[:len(pattern)-len(host)] + knownhosts.Normalize(address)
		}
	}
	return strings.Join(patterns, ",")
}

func load(text string) (*knownhosts.HostKeyDB, error) {
	if text == "" {
		return knownhosts.NewDB()
	}
	file, err := os.CreateTemp("", "k8spki-known-hosts-")
	if err == nil {
		defer func() { _ = os.Remove(file.Name()) }()
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("known_hosts needs a temporary file (%w); set TMPDIR to a directory that can be written", err)
	}
	db, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, fmt.Errorf("known_hosts cannot be read (%w); copy it again from what ssh-keyscan prints", err)
	}
	return db, nil
}
