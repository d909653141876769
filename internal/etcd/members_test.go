package etcd_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
)

// members makes one of each word. A name that ends in "?" is a learner's.
func members(words string) etcd.Members {
	all := etcd.Named(strings.Fields(words)...)
	for i := range all {
		all[i].Name, all[i].IsLearner = strings.CutSuffix(all[i].Name, "?")
	}
	return all
}

func TestWhoIsInTheWayOfRestartingA(t *testing.T) {
	for name, test := range map[string]struct{ members, healthy, want string }{
		"all are healthy":         {"a b c", "a b c", ""},
		"one of three is down":    {"a b c", "a b", "c"},
		"it is down itself":       {"a b c", "b c", ""},
		"one of four is down":     {"a b c d", "a b c", "d"},
		"one of five is down":     {"a b c d e", "a b c d", ""},
		"two of five are down":    {"a b c d e", "a b c", "d e"},
		"two can never spare one": {"a b", "a b", ""},
		"a learner has no vote":   {"a b c d?", "a b d", "c"},
		"it is a learner":         {"a? b c d", "a b c", ""},
		"a stranger has no vote":  {"a b c", "a b x", "c"},
	} {
		fixture.Equal(t, name, strings.Join(members(test.members).InTheWay("a", strings.Fields(test.healthy)), " "), test.want)
	}
	unstarted := append(members("a b"), etcd.Member{PeerURLs: []string{"https://c:2380"}})
	fixture.Equal(t, "a voter that never started", unstarted.InTheWay("a", []string{"a", "b", ""}), []string{"https://c:2380"})
}

func TestWhatReplacingMachinesLoses(t *testing.T) {
	for _, test := range []struct {
		members, replaced, down string
		want                    etcd.Loss
	}{
		{"a b c", "", "b c", etcd.NoLoss},
		{"a b c", "worker", "", etcd.NoLoss},
		{"a b c", "a", "", etcd.NoLoss},
		{"a b c", "a", "a", etcd.NoLoss},
		{"a b c", "a", "b", etcd.QuorumLoss},
		{"a b c", "a b", "", etcd.QuorumLoss},
		{"a b c", "a b c", "", etcd.DataLoss},
		{"a b c d e", "a b", "", etcd.NoLoss},
		{"a b", "a", "", etcd.QuorumLoss},
		{"a", "a", "", etcd.DataLoss},
		{"a b c?", "a", "", etcd.QuorumLoss},
		{"", "a", "", etcd.NoLoss},
	} {
		var replaced []etcd.Machine
		for name := range strings.FieldsSeq(test.replaced) {
			replaced = append(replaced, etcd.Machine{Name: name})
		}
		fixture.Equal(t, test.members+" without "+test.replaced+", and down "+test.down, members(test.members).LossWithout(replaced, strings.Fields(test.down)), test.want)
	}
}

func TestAMachineOwnsAMemberByNameOrAddress(t *testing.T) {
	all := etcd.Members{
		{ID: "1", Name: "a", PeerURLs: []string{"https://10.0.0.1:2380", "https://A.example.com:2380"}},
		{ID: "2", PeerURLs: []string{"https://[fd00::2]:2380"}, IsLearner: true},
	}
	for machine, want := range map[etcd.Machine]etcd.Members{
		{Name: "a"}: all[:1], {Name: "b", Address: "a.example.com"}: all[:1], {Name: "b", Address: "FD00:0::2"}: all[1:],
		{Name: "b", Address: "10.0.0.11"}: nil, {}: nil,
	} {
		fixture.Equal(t, "the members of "+machine.Name+" "+machine.Address, all.OwnedBy(machine), want)
	}
	const want = "b=https://[fd00::2]:2380,a=https://10.0.0.1:2380,a=https://A.example.com:2380"
	joiner := etcd.Machine{Name: "b", Address: "fd00::2"}
	fixture.Equal(t, "the initial cluster before the joiner is added", all[:1].InitialCluster(joiner), want)
	fixture.Equal(t, "the initial cluster afterwards", all.InitialCluster(joiner), want)
}
