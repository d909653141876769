package toolbox

// pin is one conda-forge package.
type pin struct {
	name, version string
	// build and sha256 identify its linux-64 file.
	build, sha256 string
	programs      []string
	// versionFlag makes a program print its version. Without it, none is taken from PATH.
	versionFlag string
}

// folder is where the pin is installed. A package whose programs are spread over several
// pins has a folder for each, so that only those who run nodes unpack a kubelet.
func (p pin) folder() string {
	if p.versionFlag == "" && len(p.programs) > 0 {
		return p.programs[0] + "-" + p.version
	}
	return p.name + "-" + p.version
}

// OldestTerraform names the first release series of Terraform that the provider supports.
const OldestTerraform = "terraform@oldest"

// OldestAPIServer names that of the first release of Kubernetes that the provider supports.
const OldestAPIServer = "kube-apiserver@oldest"

// Kubernetes is the version of its pinned programs.
const Kubernetes = "1.34.3"

func pins() []pin {
	const nodeSHA256 = "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16"
	return []pin{
		{"terraform", "1.15.5", "h76a2195_0.conda", "d44ba975db5801a2e841c0aebfc1d6743c7010450ab38d196a259102e9cb7c1e", []string{"terraform"}, "version"},
		{"terraform", "1.11.2", "h76a2195_0.conda", "7c671f95d7dda7e554aae1584a190df4500755b1002455700ae50082e8ebb553", []string{OldestTerraform}, "version"},
		{"opentofu", "1.11.5", "ha770c72_0.conda", "e960bb0f76a530a78c50a36f9e4cbfc69c64dcf2162382a1d250afa7f8dca27b", []string{"tofu"}, "version"},
		{"etcd", "3.4.16", "ha8f183a_0.tar.bz2", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4", []string{"etcd"}, "--version"},
		{
			"kubernetes-server", Kubernetes, "h6950dcc_0.conda", "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
			[]string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}, "--version",
		},
		{"kubernetes-server", "1.31.4", "h6d84b8b_0.conda", "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8", []string{OldestAPIServer}, "--version"},
		{"kubernetes-node", Kubernetes, "h6950dcc_0.conda", nodeSHA256, []string{"kubeadm"}, "version --output=short"},
		{"kubernetes-node", Kubernetes, "h6950dcc_0.conda", nodeSHA256, []string{"kubelet", "kube-proxy"}, ""},
		{"kubernetes-client", Kubernetes, "h6950dcc_0.conda", "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e", []string{"kubectl"}, "version --client"},
		{"shellcheck", "0.11.0", "ha770c72_1.conda", "09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3", []string{"shellcheck"}, "--version"},
		{"vault", "2.0.1", "hfc2019e_0.conda", "c76ca68dffd0ef1a685e5261e1e4ab9b40afc7e45ddc599b39cd65eddaef3f95", []string{"vault"}, "version"},
		{"golangci-lint", "2.12.2", "hfc2019e_0.conda", "7947f722958f24886f976d5dd82e2d2699c9a8f560f6427573a6545db051792b", []string{"golangci-lint"}, "version"},
		{"goreleaser", "2.11.2", "ha770c72_0.conda", "15fee50a1091dc27ee5ff3cd91052d19c0beab3d3394f899c2190e882109d756", []string{"goreleaser"}, "--version"},
		{"actionlint", "1.7.12", "h8bc977c_0.conda", "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209", []string{"actionlint"}, "--version"},

		{name: providerPrefix + "tls", version: "4.3.0", build: "h520bb56_0.conda", sha256: "e6cc20d5f59e3862ed8cdbb2f7d3dcd5e87ac66dd4150bb5b7d839a6bfb9502b"},
		{name: providerPrefix + "kubernetes", version: "3.1.0", build: "h520bb56_0.conda", sha256: "5e1b98053e45a7c97ac5dbde1236309f6c07d01ecdae23a714491f76f4269b93"},
		{name: providerPrefix + "aws", version: "6.46.0", build: "h520bb56_0.conda", sha256: "63a69da2df254f8d5c4ce76162ad9b1f56f065877875d35cf95828fa5e6af7a7"},
	}
}

// systemPackages names the Debian package of each program that only the system provides.
func systemPackages() map[string]string {
	return map[string]string{
		"openssl": "openssl", "git": "git", "ip": "iproute2", "bash": "bash", "make": "make", "curl": "curl", "jq": "jq", "script": "bsdutils",
		"unshare": "util-linux", "flock": "util-linux", "nsenter": "util-linux", "setpriv": "util-linux",
		"debootstrap": "debootstrap", "ssh": "openssh-client", "ssh-keygen": "openssh-client", "sshd": "openssh-server",
	}
}
