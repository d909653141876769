package node

import (
	"maps"
	"path"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// A survey observes a machine of which nothing is known beforehand: not its name, its role or its installer.

func allLayouts() []layout.Layout {
	return append([]layout.Layout{layout.Kubeadm()}, layout.Kubeadm().Others()...)
}

func surveySources() []source {
	all := []source{{digestOnly, layout.KubeletPKIDir, "*.key"}}
	for _, l := range allLayouts() {
		for _, from := range (Questions{Layout: l}).sources() {
			if !slices.Contains(all, from) {
				all = append(all, from)
			}
		}
	}
	return all
}

// SurveyScript prints an answer that ParseSurvey reads.
func SurveyScript() string {
	noKey := []string{"/"} // asking for any key makes the node report whether it lacks openssl
	return titled("survey", observeScript(layout.Components(), nil, surveySources(), nil, noKey, nil))
}

// ParseSurvey reads a machine's answer to SurveyScript, and finds its layout.
func ParseSurvey(text string) (*State, error) {
	a, err := parseAnswer(text)
	if err != nil {
		return nil, err
	}
	if a.Now.IsZero() {
		return nil, errGarbled
	}
	a.findLayout(a.processes, a.units)
	return &a.State, nil
}

// findLayout takes the one whose CAs the components read, or else the one whose CAs are there.
func (s *State) findLayout(processes []process, units map[string]string) {
	best, most := layout.Kubeadm(), 0
	for _, l := range allLayouts() {
		s.Layout = l
		s.findServices(processes, units)
		signs := 0
		for _, ca := range l.CAs {
			if !s.Has(ca.Cert.Path) {
				continue
			}
			signs++
			for _, flag := range ca.Cert.Flags {
				if slices.Contains(s.Service(flag.Component).Reads(flag.Name), ca.Cert.Path) {
					signs += len(l.CAs)
				}
			}
		}
		if signs > most {
			best, most = l, signs
		}
	}
	s.Layout = best
	s.findServices(processes, units)
	s.Layout, _ = layout.Lookup(best.Name, layout.Node{Name: s.Name()}) // the name is a layout's own
}

// KubeletCAFlag is the API server's flag by which it verifies kubelets.
const KubeletCAFlag = "kubelet-certificate-authority"

// unsurveyed is unread, and the files that any kubeconfig names.
func (s *State) unsurveyed() []source {
	named := s.Service(layout.APIServer).Reads(KubeletCAFlag)
	for _, file := range slices.Sorted(maps.Keys(s.Files)) {
		if isKubeconfig(file) {
			config := s.Kubeconfig(file)
			named = append(named, config.CAPath, config.CertPath, config.KeyPath)
		}
	}
	sources := s.unread()
	if dir := s.KubeletFile(""); dir != layout.KubeletPKIDir {
		sources = append(sources, source{publicPEM, dir, "*.crt"}, source{digestOnly, dir, "*.key"})
	}
	for _, file := range named {
		if from := (source{form: publicPEM, path: file}); path.IsAbs(file) && !s.Has(file) && !slices.Contains(sources, from) {
			sources = append(sources, from)
		}
	}
	return sources
}

// SurveyFollowUp is FollowUp for a survey. keys and privateKeys are as in Questions.
func (s *State) SurveyFollowUp(checks []Check, keys map[string][]string, privateKeys []string) string {
	var rows []string
	for _, file := range slices.Sorted(maps.Keys(keys)) {
		rows = append(rows, words(append([]string{file}, keys[file]...)...))
	}
	return titled("probe", observeScript(nil, nil, s.unsurveyed(), rows, privateKeys, checks))
}
