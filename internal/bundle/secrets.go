package bundle

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// secretForm is one way in which a file holds a secret.
//
// A mode is part of the user-data, and a file of mode 0600 is closed to every user but root. So each
// form asks for the secret itself, and not for a word that a script or a policy could also hold.
type secretForm struct {
	// clue is a text, in lower case, that every such file has. It spares most files the patterns,
	// which every plan would otherwise run over every node's files.
	clue string
	// patterns must all match.
	patterns []*regexp.Regexp
}

func form(clue string, patterns ...string) secretForm {
	f := secretForm{clue: clue}
	for _, pattern := range patterns {
		f.patterns = append(f.patterns, regexp.MustCompile(pattern))
	}
	return f
}

// field matches a YAML, JSON, TOML or shell assignment, whose value is not empty, a path or a variable.
func field(name string) string {
	return `(?:^|[\s{,"'-])(?:` + name + `)["']?[ \t]*[:=][ \t]*(?:[|>][-+]?\s+)?["']?[^\s"'$/{}<(\x60%,#]`
}

// ofKind matches a Kubernetes object, or a component's configuration.
func ofKind(kind string) string { return `\bkind["']?\s*:\s*["']?` + kind + `\b` }

func secretForms() []secretForm {
	const bootstrapToken = `[a-z0-9]{6}\.[a-z0-9]{16}`
	return []secretForm{
		form("private key", `PRIVATE KEY( BLOCK)?-----`),
		form("client-key-data", `client-key-data`),
		form("age-secret-key", `AGE-SECRET-KEY-1[0-9A-Z]{58}`),
		// A key of aescbc, aesgcm or secretbox may begin with a slash. One that only names a KMS plugin has none.
		form("encryptionconfig", ofKind("EncryptionConfig(uration)?"), `\bsecret["']?\s*:`),
		form("secret", ofKind("Secret"), `\b(data|stringData)["']?\s*:`),
		// A kubeconfig.
		form("users", `\busers["']?\s*:`, field(`token|password|id-token|refresh-token|client-secret`)),
		// A JSON Web Token, such as a service account's.
		form(".eyj", `\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`),
		// Some host names look like a bootstrap token, so it must be called one, or be the whole file.
		form("token", `(?i:token)\W{1,4}`+bootstrapToken+`\b`),
		form(".", `^\s*`+bootstrapToken+`\s*$`),
		form("certificate", `(?i)certificate-?key\W{1,4}[0-9a-f]{64}\b`),
		// The API server's --token-auth-file: a token, a user, an id and perhaps groups on every line.
		form(",", `^(\s*[\w+/=.-]{16,},[\w:@.-]+,[\w:@.-]+(,("[^"\n]*"|[\w:@.-]*))?[ \t\r]*(\n|$))+\s*$`),
		// A registry's login, for the kubelet or for containerd.
		form("auth", `"auths"\s*:|\[[^\n]*registry\.configs\.`, field(`auth|password|identitytoken`)),
		// A cloud's credentials, as its controller manager or its command line reads them.
		form("secret", field(`(?i:aws_secret_access_key|aadClientSecret|application-credential-secret)`)),
		form("auth-url", `\bauth-url\s*=`, field(`password`)),
	}
}

var (
	// Every plan starts the provider several times, and most starts make no bundle, so these are compiled on first use.
	compiledSecretForms = sync.OnceValue(secretForms)
	// "LS0tLS1CRUdJT" is the start of a PEM block in base64.
	encodedPEM = regexp.MustCompile(`LS0tLS1CRUdJT[A-Za-z0-9+/]{47}`)
)

// holdsSecret reports whether a file holds a key, a token or a login.
func holdsSecret(content string) bool {
	for _, encoded := range encodedPEM.FindAllString(content, -1) {
		if header, _ := base64.StdEncoding.DecodeString(encoded); strings.Contains(string(header), "PRIVATE KEY") {
			return true
		}
	}
	lower := strings.ToLower(content)
	return slices.ContainsFunc(compiledSecretForms(), func(f secretForm) bool {
		return strings.Contains(lower, f.clue) && !slices.ContainsFunc(f.patterns, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(content) })
	})
}
