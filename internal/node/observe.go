package node

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// form is how much of a file may leave its node.
type form string

const (
	wholeText       form = "text"
	publicPEM       form = "pem"
	kubeconfigParts form = "kubeconfig"
	digestOnly      form = "digest"
	// publicHalf is for Read alone.
	publicHalf form = "half"
)

// source is some files to read: one path, or those in a folder that match a pattern.
type source struct {
	form          form
	path, pattern string
}

// Questions are what to find out about a machine.
type Questions struct {
	Layout layout.Layout
	// Role narrows the components that are looked for.
	Role layout.Role
	// Digests are the paths of further files, of which only the digest and the mode are wanted.
	Digests []string
	// Keys holds, for the path of a private key, the KeyTails of the public keys that it might belong to.
	Keys map[string][]string
	// PrivateKeys are the paths of keys whose public halves are wanted, for which the machine needs openssl.
	PrivateKeys []string
}

// sources lists the same files for a script and for a file tree. Where two name one file, the later counts.
func (q Questions) sources() []source {
	var all []source
	one := func(f form, paths ...string) {
		for _, file := range paths {
			if file != "" {
				all = append(all, source{form: f, path: file})
			}
		}
	}
	each := func(f form, dir string, patterns ...string) {
		for _, pattern := range patterns {
			all = append(all, source{f, dir, pattern})
		}
	}
	dirs := input.Set([]string{q.Layout.PKIDir, path.Dir(q.Layout.CA(profile.EtcdCA).Cert.Path)})
	one(digestOnly, q.Digests...)
	one(digestOnly, joiningMark, unfinishedMark, cloudInitStarted, cloudInitEnded, layout.ConfigDir+"/kubeadm.sh", layout.ConfigDir+"/kubeadm.yaml")
	each(digestOnly, pendingDir, "*")
	if q.Role != layout.Worker {
		each(digestOnly, q.Layout.PKIDir, HardeningPrefix+"*")
		// Those beside admin.conf are read below, as kubeconfigs.
		one(digestOnly, slices.DeleteFunc(slices.Clone(q.Layout.Running.AdminCopies), func(file string) bool { return path.Dir(file) == layout.ConfigDir })...)
		one(digestOnly, slices.Sorted(maps.Values(q.Layout.Running.Backups))...)
	}
	for _, dir := range dirs {
		each(digestOnly, dir, "*.key")
	}
	for _, dir := range dirs {
		each(publicPEM, dir, "*.crt", "*.pub", "*.pem")
	}
	each(publicPEM, layout.KubeletPKIDir, "*.crt", "*.pem")
	each(kubeconfigParts, layout.ConfigDir, "*.conf")
	each(wholeText, layout.ManifestDir, "*")
	each(wholeText, RecordDir, "*")
	one(wholeText, layout.KubeletConfig, layout.KubeletFlags, q.Layout.Running.KubeletConfig, layout.EtcdSettings, layout.EtcdEventsSettings, hostnameFile)
	return all
}

// Script prints an answer that Parse reads.
func (q Questions) Script() string {
	var users, keys []string
	for _, slot := range q.Layout.Slots {
		user, _, _ := strings.Cut(slot.File.Owner, ":")
		users = append(users, user)
	}
	for _, file := range slices.Sorted(maps.Keys(q.Keys)) {
		keys = append(keys, words(append([]string{file}, q.Keys[file]...)...))
	}
	components := layout.Components()
	if q.Layout.EtcdUnit {
		components = append(components, layout.EtcdEvents)
	}
	components = slices.DeleteFunc(components, func(c layout.Component) bool { return !q.Role.Runs(c) })
	return titled("observe", observeScript(components, input.Set(users), q.sources(), keys, q.PrivateKeys, nil))
}

func observeScript(components []layout.Component, users []string, sources []source, keys, privateKeys []string, checks []Check) string {
	var (
		given           shellText
		rows, questions []string
	)
	for i, s := range sources {
		if i == 0 || s.form != sources[i-1].form {
			rows = append(rows, string(s.form))
		}
		if rows[len(rows)-1] += " " + onNode(s.path); s.pattern != "" {
			rows[len(rows)-1] += "/" + s.pattern
		}
	}
	for _, check := range checks {
		questions = append(questions, words(check.ID())+" "+check.arguments())
	}
	given.variable("components", spaced(components))
	given.variable("public_fields", publicFields)
	given.variable("users", spaced(users))
	given.list("each_source", rows)
	given.list("each_key", keys)
	given.list("each_private_key", quotedRows(privateKeys))
	given.list("each_question", questions)
	return assemble("observe.sh", &given)
}

// unread lists the files that the machine's settings or records name, and that the first answer lacks.
func (s *State) unread() []source {
	var sources []source
	add := func(f form, file string) {
		if path.IsAbs(file) && !s.Has(file) && !slices.ContainsFunc(sources, func(other source) bool { return other.path == file }) {
			sources = append(sources, source{form: f, path: file})
		}
	}
	recorded, _ := s.Recorded()
	for _, file := range recorded {
		if file != BootstrapKubeconfig { // kubeadm deletes it
			add(digestOnly, file)
		}
	}
	for _, place := range s.Layout.Files() {
		for _, flag := range place.Flags {
			for _, file := range s.Service(flag.Component).Reads(flag.Name) {
				if !isKubeconfig(place.Path) {
					add(publicPEM, file)
				} else if file != place.Path {
					add(kubeconfigParts, file)
				}
			}
		}
	}
	add(publicPEM, s.Kubeconfig(KubeletKubeconfig).CertPath)
	if own := s.KubeletFile(KubeletClientLink); path.Dir(own) != layout.KubeletPKIDir {
		sources = append(sources, source{publicPEM, path.Dir(own), "*.pem"})
	}
	return sources
}

// FollowUp returns a script that makes checks, and reads the files which only the first answer could
// name. Add its answer with Complete. It is empty if there is nothing to ask.
func (s *State) FollowUp(checks []Check) string {
	sources := s.unread()
	if len(sources)+len(checks) == 0 {
		return ""
	}
	return titled("probe", observeScript(nil, nil, sources, nil, nil, checks))
}
