package node

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// The exit statuses of a script that carries out orders.
const (
	ExitLocked = 4
	// ExitNoQuorum says that the machine keeps its new files, and cannot be healthy until others have theirs.
	ExitNoQuorum = 5
	// ExitOutdated says that a file has changed since it was observed, and that nothing was done.
	ExitOutdated = 6
)

// Action is what a service needs once its files have changed. A later one includes the earlier.
type Action int

// The actions.
const (
	// Verify is for a service that reloads them. It is restarted only if it fails its checks.
	Verify Action = iota + 1
	Restart
	// Replace is for a static pod whose manifest changes, which the kubelet acts on.
	Replace
)

// Enrolment is what a kubelet logs in with to ask for a new certificate.
type Enrolment string

// The enrolments.
const (
	WithOldCertificate Enrolment = "certificate"
	WithAdmin          Enrolment = "admin"
	WithToken          Enrolment = "token"
	// WithBootstrapFile is with the bootstrap-kubelet.conf that the machine has.
	WithBootstrapFile Enrolment = "bootstrap"
)

// Edit gives a file a mode and an owner, and a kubeconfig other CAs or another server. What is empty stays.
type Edit struct {
	Path                  string
	Mode                  fs.FileMode
	Owner, CAData, Server string
}

// Orders are all that one script does to a machine: it switches all the files at once, restarts
// services in order, makes the checks, and puts everything back if one fails.
type Orders struct {
	Writes   []userdata.File
	Edits    []Edit
	Removals []string
	// AdminCopies are the paths that get what admin.conf holds once the rest is done, which only the machine may know.
	AdminCopies []string
	// KeyWrites take their keys from the KeysScript that had this KeyBatch.
	KeyWrites []KeyWrite
	KeyBatch  string
	// Expected holds the digest of each file from whose content a write was made.
	Expected map[string]string

	Actions map[layout.Component]Action
	// Arguments are those that a replaced pod must be seen to run with, after its program.
	Arguments map[layout.Component][]string
	Checks    []Check

	// SetAside names the kubelet's links to its own certificates that are taken away.
	SetAside []string
	Enrol    Enrolment
	// TokenKubeconfig is for WithToken.
	TokenKubeconfig string

	// Expired says that the old files have expired, and so must not come back. NoQuorum says that etcd was unhealthy before.
	Expired, NoQuorum bool

	Record Record
}

// Record is what the machine remembers of its bundle.
type Record struct {
	// Fingerprint is empty if the orders bring only a part of the bundle.
	Fingerprint string
	// Paths are the bundle's, Delivered those of earlier bundles, and Retained those of them that stay.
	Paths, Delivered, Retained []string
	Signers                    []string
}

// Script carries the orders out on the machine that s describes. patience limits each wait.
func (o Orders) Script(s *State, patience time.Duration) string {
	var (
		given                    shellText
		components               []layout.Component
		staged, edited, expected []string
		described, checks        []string
	)
	for _, file := range o.Writes {
		staged, edited = append(staged, "stage "+userdata.ShellArguments(file)+" "+words(file.Owner)), append(edited, file.Path)
	}
	for _, file := range o.KeyWrites {
		arguments := words(file.Path, fmt.Sprintf("%o", uint32(file.Mode)), file.Owner, strconv.Itoa(file.Key), file.Before, file.After)
		staged, edited = append(staged, "stage_key "+arguments), append(edited, file.Path)
	}
	for _, edit := range o.Edits {
		staged, edited = append(staged, "stage_fields "+words(edit.Path, fmt.Sprintf("%o", uint32(edit.Mode)), edit.CAData, edit.Server, edit.Owner)), append(edited, edit.Path)
	}
	for _, file := range o.Removals {
		staged, edited = append(staged, "stage_removal "+words(file)), append(edited, file)
	}
	for _, file := range o.AdminCopies {
		staged, edited = append(staged, "stage_copy "+words(file, AdminKubeconfig)), append(edited, file)
	}
	for _, file := range slices.Sorted(maps.Keys(o.Expected)) {
		expected = append(expected, words(file, o.Expected[file]))
	}
	for _, v := range s.InOrder() {
		components = append(components, v.Name)
		if action := o.Actions[v.Name]; action != 0 {
			staged = append(staged, "schedule "+words([]string{Verify: "check", Restart: "restart", Replace: "replace"}[action], string(v.Name)))
		}
		if v.Runner != "" {
			described = append(described, words(string(v.Name))+") "+o.describe(s, v)+" ;;")
		}
	}
	for _, c := range o.Checks {
		checks = append(checks, `[ "$1" != `+words(string(c.Component))+` ] || "$2" `+words(string(c.Kind), c.Fault)+" "+c.arguments())
	}
	if o.Expired {
		staged = append(staged, `: >"$pending/expired"`)
	}
	retained := ""
	if len(o.Record.Retained) > 0 {
		retained = "\n" + pathLines(o.Record.Retained)
	}

	given.variable("K8SPKI_TIMEOUT", seconds(patience))
	given.variable("fingerprint", o.Record.Fingerprint)
	given.variable("paths", pathLines(o.Record.Paths))
	given.variable("delivered", pathLines(o.Record.Delivered))
	given.variable("retained", retained)
	given.variable("edited", pathLines(edited))
	given.variable("signers", spaced(o.Record.Signers))
	given.variable("changed", yesIf(edited != nil))
	given.variable("components", spaced(components))
	given.variable("kubelet_pki", path.Dir(s.KubeletFile(KubeletClientLink)))
	given.variable("aside", spaced(o.SetAside))
	given.variable("enrol", string(o.Enrol))
	given.variable("key_batch", o.KeyBatch)
	given.function("token_kubeconfig", []string{"printf %s " + words(o.TokenKubeconfig)})
	given.function("describe", slices.Concat([]string{"case $1 in"}, described, []string{"esac"}))
	given.function("each_check", checks)
	given.function("lacks_quorum", []string{fmt.Sprint(o.NoQuorum)})
	given.function("stage_orders", staged)
	given.list("each_expected", expected)
	return titled("apply", assemble("apply.sh", &given))
}

// describe sets the variables of the function of that name in shell/given/orders.sh.
func (o Orders) describe(s *State, v *Service) string {
	text := "runner=" + string(v.Runner) + " arguments=" + words(strings.Join(o.Arguments[v.Name], "\n"))
	switch {
	case v.IsOtherPod():
		text += " pod=" + words(v.Manifest.Namespace+"_"+v.Manifest.Name+"-"+s.Name())
	case v.Name.Program() == layout.Etcd:
		text += " data_dir=" + words(v.Flag("data-dir"))
	case v.Flag("shutdown-delay-duration") != "":
		text += " pause=35"
	}
	return text
}
