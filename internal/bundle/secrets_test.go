package bundle_test

import (
	"encoding/base64"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

func TestAnExtraFileThatHoldsASecretIsForRootAlone(t *testing.T) {
	const path = "/etc/extra"
	request := fixture.NewCluster().Node(layout.Worker)
	modeOf := func(content string, modes map[string]string) fs.FileMode {
		request.ExtraFiles, request.FileModes = map[string]string{path: content}, modes
		files := fixture.Must(bundle.Build(request)).Files
		return files[slices.IndexFunc(files, func(f bundle.File) bool { return f.Path == path })].Mode
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	key, cert := fixture.Key().PEM(), fixture.CA("kubernetes").Certs.PEM()
	token, jwt := "abcdef."+strings.Repeat("0", 16), "eyJhbGciOiJub25lIn0.eyJzdWIiOiJub2JvZHkifQ."+strings.Repeat("A", 43)

	for name, content := range map[string]string{
		"a key":                 key,
		"a key in base64":       "tls.key: " + encode(key),
		"an OpenSSH key":        "key: " + encode("-----BEGIN OPENSSH PRIVATE KEY-----\n"+strings.Repeat("A", 70)),
		"a PGP key":             "-----BEGIN PGP PRIVATE KEY BLOCK-----",
		"an age key":            "AGE-SECRET-KEY-1" + strings.Repeat("Q", 58),
		"encryption":            "kind: EncryptionConfiguration\nresources:\n- providers:\n  - aescbc:\n      keys:\n      - name: a\n        secret: /AAA\n",
		"encryption, encoded":   `"kind": "EncryptionConfiguration"` + "\n" + `"resources": [{"providers": [{"secretbox": {"keys": [{"secret": "AAAA"}]}}]}]`,
		"encryption, as JSON":   `{"kind":"EncryptionConfiguration","resources":[{"providers":[{"aesgcm":{"keys":[{"name":"a","secret":"AAAA"}]}}]}]}`,
		"a Secret":              "apiVersion: v1\nkind: Secret\nstringData:\n  a: b\n",
		"a kubeconfig's key":    "users:\n- user:\n    client-key-data: AAAA\n",
		"a kubeconfig's token":  "users:\n- name: a\n  user:\n    token: abc\n",
		"a folded token":        "users:\n- name: a\n  user:\n    token: >-\n      abc\n",
		"a kubeconfig as JSON":  `{"users":[{"user":{"username":"a","password":"b"}}]}`,
		"a JWT":                 jwt + "\n",
		"a join command":        "kubeadm join api:6443 --token " + token,
		"a bootstrap token":     token + "\n",
		"a certificate key":     "certificateKey: " + strings.Repeat("a", 64),
		"static tokens":         strings.Repeat("0", 32) + ",admin,1,\"a,b\"\n" + strings.Repeat("1", 32) + ",kubelet,2\n",
		"the kubelet's login":   `{"auths": {"registry.example.com": {"auth": "YTpi"}}}`,
		"containerd's login":    "[plugins.cri.registry.configs.\"example.com\".auth]\n  username = \"a\"\n  password = \"b\"\n",
		"AWS's credentials":     "[default]\naws_secret_access_key = abc\n",
		"Azure's configuration": `{"aadClientId": "a", "aadClientSecret": "b"}`,
		"OpenStack's":           "[Global]\nauth-url=https://example.com\npassword=b\n",
	} {
		fixture.Equal(t, name, modeOf(content, nil), layout.SecretMode)
	}

	for name, content := range map[string]string{
		"nothing":                    "",
		"a certificate":              cert,
		"a certificate in base64":    "certificate-authority-data: " + encode(cert),
		"an audit policy":            "kind: Policy\nrules:\n- users: [\"system:kube-proxy\"]\n  resources:\n  - resources: [secrets, serviceaccounts/token]\n",
		"encryption by a KMS plugin": "kind: EncryptionConfiguration\nresources:\n- resources: [secrets]\n  providers:\n  - kms: {name: a}\n",
		"a kubeconfig without one":   "users:\n- user:\n    tokenFile: /run/token\n    client-key: /etc/a.key\n    token: \"\"\n",
		"a reference to a Secret":    "kind: SecretProviderClass\ndata: {}\nsecretName: a\n",
		"a script that fetches one":  "token=$(cat /run/token)\nexport AWS_SECRET_ACCESS_KEY=\"$1\"\n",
		"a host like a token":        "server = \"https://docker.artifactoryproxy.example.com\"\n",
		"a table":                    "name,address,port\na,192.0.2.1,22\n",
		"a managed identity":         `{"aadClientSecret": "", "useManagedIdentityExtension": true}`,
	} {
		fixture.Equal(t, name, modeOf(content, nil), layout.PublicMode)
	}

	fixture.Equal(t, "a mode that was asked for", modeOf(key, map[string]string{path: "0640"}), 0o640)
}
