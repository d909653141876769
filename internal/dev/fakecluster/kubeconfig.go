package fakecluster

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"

	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"
)

// kubeconfig is a file as a program has loaded it.
type kubeconfig struct {
	client
	server string
}

var parseKubeconfig = remembered(func(text string) (config v1.Config) {
	_ = yaml.Unmarshal([]byte(text), &config) // one that is damaged has no cluster
	return config
})

// loadKubeconfig reads the files that it names too.
func (n *Node) loadKubeconfig(text string) (kubeconfig, error) {
	config := parseKubeconfig(text)
	if len(config.Clusters) == 0 || len(config.AuthInfos) == 0 {
		return kubeconfig{}, errors.New("invalid configuration: no configuration has been provided")
	}
	cluster, user := config.Clusters[0].Cluster, config.AuthInfos[0].AuthInfo
	return kubeconfig{server: cluster.Server, client: client{
		node: n, serverName: cluster.TLSServerName, token: user.Token,
		trust: cmp.Or(string(cluster.CertificateAuthorityData), n.Read(cluster.CertificateAuthority)),
		pair:  pair{cmp.Or(string(user.ClientCertificateData), n.Read(user.ClientCertificate)), cmp.Or(string(user.ClientKeyData), n.Read(user.ClientKey))},
	}}, nil
}

// reachesAPI is nil if an API server that works lets the user in.
func (k kubeconfig) reachesAPI() error {
	answer, err := k.send(k.server+"/api", Request{Method: http.MethodGet})
	if err == nil && answer.Status != http.StatusOK {
		err = fmt.Errorf("%s answers with status %d", k.server, answer.Status)
	}
	return err
}

// ReachesAPI tries a kubeconfig from the node.
func (n *Node) ReachesAPI(text string) error {
	config, err := n.loadKubeconfig(text)
	if err != nil {
		return err
	}
	return config.reachesAPI()
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func decode(text string) string {
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return string(decoded)
}

// kubeconfigText is in kubeadm's form. credential is the fields of the user.
func kubeconfigText(server, trust, user, credential string) string {
	return fmt.Sprintf(`apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
  name: kubernetes
contexts:
- context:
    cluster: kubernetes
    user: %[3]s
  name: %[3]s@kubernetes
current-context: %[3]s@kubernetes
kind: Config
users:
- name: %[3]s
  user:
%s`, encode(trust), server, user, credential)
}

func embedded(p pair) string {
	return fmt.Sprintf("    client-certificate-data: %s\n    client-key-data: %s\n", encode(p.chain), encode(p.key))
}

const ownPair = "    client-certificate: " + KubeletClientPair + "\n    client-key: " + KubeletClientPair + "\n"
