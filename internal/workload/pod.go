package workload

import (
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

const (
	// restartAnnotation is the one that `kubectl rollout restart` sets, which operators and GitOps
	// controllers are the most likely to let stand.
	restartAnnotation = "kubectl.kubernetes.io/restartedAt"
	safeAnnotation    = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// safeVolumesAnnotation lists the volumes whose data may be lost.
	safeVolumesAnnotation = safeAnnotation + "-local-volumes"
	mirrorAnnotation      = "kubernetes.io/config.mirror"
)

type podObject struct {
	Metadata kube.Metadata `json:"metadata"`
	Spec     struct {
		NodeName          string      `json:"nodeName"`
		RestartPolicy     string      `json:"restartPolicy"`
		PriorityClassName string      `json:"priorityClassName"`
		HostNetwork       bool        `json:"hostNetwork"`
		Volumes           []volume    `json:"volumes"`
		Containers        []container `json:"containers"`
		InitContainers    []container `json:"initContainers"`
	} `json:"spec"`
	Status struct {
		Conditions kube.Conditions `json:"conditions"`
	} `json:"status"`
}

type reference struct {
	Name string `json:"name"`
}

type volume struct {
	Name      string    `json:"name"`
	EmptyDir  *struct{} `json:"emptyDir"`
	Ephemeral *struct{} `json:"ephemeral"`
	ConfigMap reference `json:"configMap"`
	Secret    struct {
		Name string `json:"secretName"`
	} `json:"secret"`
	Claim struct {
		Name string `json:"claimName"`
	} `json:"persistentVolumeClaim"`
	HostPath struct {
		Path string `json:"path"`
		Type string `json:"type"`
	} `json:"hostPath"`
	Projected struct {
		Sources []struct {
			Token     *struct{} `json:"serviceAccountToken"`
			ConfigMap reference `json:"configMap"`
			Secret    reference `json:"secret"`
		} `json:"sources"`
	} `json:"projected"`
}

type mount struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"readOnly"`
}

type container struct {
	Mounts []mount `json:"volumeMounts"`
	Ports  []struct {
		HostPort int `json:"hostPort"`
	} `json:"ports"`
	Env []struct {
		ValueFrom struct {
			Secret    reference `json:"secretKeyRef"`
			ConfigMap reference `json:"configMapKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		Secret    reference `json:"secretRef"`
		ConfigMap reference `json:"configMapRef"`
	} `json:"envFrom"`
}

func (o podObject) containers() []container {
	return slices.Concat(o.Spec.InitContainers, o.Spec.Containers)
}

func (o podObject) read(refs references) Pod {
	m := o.Metadata
	safe := strings.ToLower(input.Trim(m.Annotations[safeAnnotation]))
	p := Pod{
		Name: m.Name, UID: m.UID, Created: m.Created, RestartedAt: m.Annotations[restartAnnotation],
		Scheduled: o.Spec.NodeName != "", Ready: o.Status.Conditions.Ready() && m.Deleted.IsZero(), Ending: !m.Deleted.IsZero(),
		HoldsCredentials: o.holdsCredentials(refs), RunsToEnd: o.Spec.RestartPolicy == "Never" || o.Spec.RestartPolicy == "OnFailure",
		SafeToEvict: safe == "true", NotSafeToEvict: safe == "false", Network: o.Spec.HostNetwork,
		// Only the two built-in classes may have such a name.
		Critical: strings.HasPrefix(o.Spec.PriorityClassName, "system-") || m.Labels["k8s-app"] == "kube-dns",
	}
	for _, c := range o.containers() {
		for _, port := range c.Ports {
			p.HostPort = p.HostPort || port.HostPort != 0
		}
	}
	givenUp := input.Set(strings.Split(m.Annotations[safeVolumesAnnotation], ","))
	for _, v := range slices.Backward(o.Spec.Volumes) {
		p.InstallsCNI = p.InstallsCNI || within(v.HostPath.Path, "/etc/cni", "/opt/cni")
		switch {
		case v.Claim.Name != "" && !refs.sharedClaims[m.Namespace+"/"+v.Claim.Name]:
			p.ExclusiveClaim = v.Claim.Name
		case slices.Contains(givenUp, v.Name):
		case v.EmptyDir != nil || v.Ephemeral != nil:
			p.Scratch = v.Name
		case o.keepsDataIn(v):
			p.NodeData = v.HostPath.Path
		}
	}
	return p
}

func (o podObject) holdsCredentials(refs references) bool {
	holds := false
	reads := func(secret, configMap string) {
		holds = holds || configMap == kube.RootCAConfigMap || secret != "" && refs.tokenSecrets[o.Metadata.Namespace+"/"+secret]
	}
	for _, v := range o.Spec.Volumes {
		reads(v.Secret.Name, v.ConfigMap.Name)
		holds = holds || showsNodePKI(v.HostPath.Path)
		for _, source := range v.Projected.Sources {
			reads(source.Secret.Name, source.ConfigMap.Name)
			holds = holds || source.Token != nil
		}
	}
	for _, c := range o.containers() {
		for _, variable := range c.Env {
			reads(variable.ValueFrom.Secret.Name, variable.ValueFrom.ConfigMap.Name)
		}
		for _, source := range c.EnvFrom {
			reads(source.Secret.Name, source.ConfigMap.Name)
		}
	}
	return holds
}

// showsNodePKI reports a host path in or above a directory where any installer keeps kubeconfigs or certificates.
func showsNodePKI(hostPath string) bool {
	return hostPath != "" && slices.ContainsFunc([]string{layout.ConfigDir, "/var/lib/kubelet/pki", "/etc/ssl/etcd"}, func(dir string) bool {
		return within(hostPath, dir) || within(dir, hostPath)
	})
}

// keepsDataIn reports a directory of the node that the pod can write to, and that is not the system's.
func (o podObject) keepsDataIn(v volume) bool {
	isDirectory := v.HostPath.Path != "" && (v.HostPath.Type == "" || strings.HasPrefix(v.HostPath.Type, "Directory"))
	return isDirectory && !within(v.HostPath.Path, "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/var/lib/kubelet", "/var/log", "/var/run") &&
		slices.ContainsFunc(o.containers(), func(c container) bool { return slices.Contains(c.Mounts, mount{Name: v.Name}) })
}

// within reports whether a path is one of the directories, or below one.
func within(file string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return strings.HasPrefix(path.Clean(file)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
	})
}
