package lab

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

//go:embed scripts
var scripts embed.FS

// KubernetesVersion is the one that nodes can run, as kubeadm spells it.
const KubernetesVersion = "v" + toolbox.Kubernetes

// ToolsImage is a container image that every node has, with sh, cat, curl, ls, sed and sleep.
// Its own command waits for ever.
const ToolsImage = "lab.test/tools:latest"

// etcdVersion is the version that this kubeadm writes flags and probes for. conda-forge's etcd is too old for them.
const etcdVersion = "3.6.5"

// image is the folders from which every node is made.
type image struct{ debian, containers, node string }

// buildImage makes what is not under .tools yet.
func buildImage() (image, error) {
	var (
		built     image
		debianErr error
		debian    sync.WaitGroup
	)
	debian.Go(func() { built.debian, debianErr = buildStep("debian") })
	path, err := nodePrograms()
	debian.Wait()
	if err := errors.Join(err, debianErr); err != nil {
		return built, err
	}
	built.containers, err = buildStep("containers", built.debian, KubernetesVersion, path["kubeadm"],
		path["kube-apiserver"], path["kube-controller-manager"], path["kube-scheduler"], path["kube-proxy"], path["etcd"], path["etcdctl"])
	if err != nil {
		return built, err
	}
	// There is no crictl, as on a node made from kubeadm's own packages.
	built.node, err = buildStep("node", built.containers, path["kubeadm"], path["kubelet"], path["kubectl"], path["etcd"], path["etcdctl"], path["etcdutl"])
	return built, err
}

func nodePrograms() (map[string]string, error) {
	paths := map[string]string{}
	var err error
	for _, name := range []string{"kubeadm", "kubelet", "kubectl", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if paths[name], err = toolbox.Pinned(name); err != nil {
			return nil, err
		}
	}
	for name, module := range map[string]string{"etcd": "go.etcd.io/etcd/server/v3", "etcdctl": "go.etcd.io/etcd/etcdctl/v3", "etcdutl": "go.etcd.io/etcd/etcdutl/v3"} {
		if paths[name], err = toolbox.Compiled(name, module, etcdVersion); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// buildStep runs a script in a new folder, unless that script has run with these arguments.
// Paths count by their place under .tools, which names their version.
func buildStep(name string, args ...string) (string, error) {
	script, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		return "", err
	}
	recipe := sha256.New()
	recipe.Write(script)
	for _, arg := range args {
		if inTools, err := filepath.Rel(toolbox.Dir(), arg); err == nil {
			arg = inTools
		}
		recipe.Write([]byte(arg + "\n"))
	}
	return toolbox.InstallOnce(fmt.Sprintf("lab-%s-%.4x", name, recipe.Sum(nil)), func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		command := exec.CommandContext(context.Background(), "bash", append([]string{"-c", string(script), name + ".sh"}, args...)...)
		command.Dir = dir
		return finish(command)
	})
}

// finish runs a command. Its error ends with what the command printed last.
func finish(command *exec.Cmd) error {
	if text, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command.Args[0], err, tail(string(text)))
	}
	return nil
}

func run(name string, args ...string) error {
	return finish(exec.CommandContext(context.Background(), name, args...))
}

func tail(text string) string { return text[max(0, len(text)-4000):] }
