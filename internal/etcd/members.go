// Package etcd knows etcd's members and its quorum.
//
// A Client lists and changes the members through one member's JSON gateway, by a function that the
// caller supplies. The methods of Members are pure, and say what a restart, a join or the loss of
// machines would do. Finding out which members are healthy is the caller's business.
package etcd

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// PeerPort is where members reach each other.
const PeerPort = "2380"

// Member is an entry of etcd's own list.
type Member struct {
	// ID is in decimal.
	ID string `json:"ID"`
	// Name need not be its node's, and is empty until the member has started.
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

// Title names the member in a message.
func (m Member) Title() string { return cmp.Or(m.Name, strings.Join(m.PeerURLs, " ")) }

// Machine is a node that runs a member, or should. Its Address may be empty.
type Machine struct{ Name, Address string }

// PeerURL is where a new member on the machine listens for the others.
func (m Machine) PeerURL() string { return "https://" + net.JoinHostPort(m.Address, PeerPort) }

// Owns goes by the address too, since a member that never started has no name.
func (m Machine) Owns(member Member) bool {
	return m.Name != "" && member.Name == m.Name || m.Address != "" && slices.ContainsFunc(member.PeerURLs, func(text string) bool {
		peer, err := url.Parse(text)
		return err == nil && canonicalHost(peer.Hostname()) == canonicalHost(m.Address)
	})
}

func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.ToLower(host)
}

// Members is the whole of an etcd.
type Members []Member

// Named stands in for the list of an etcd that cannot be asked: one voter for each name.
func Named(names ...string) Members {
	members := make(Members, len(names))
	for i, name := range names {
		members[i].Name = name
	}
	return members
}

func (m Members) where(keep func(Member) bool) Members {
	var kept Members
	for _, member := range m {
		if keep(member) {
			kept = append(kept, member)
		}
	}
	return kept
}

func (m Members) voters() Members {
	return m.where(func(member Member) bool { return !member.IsLearner })
}

func (m Members) isQuorum(count int) bool { return count > len(m.voters())/2 }

// OwnedBy lists the members of a machine, or of an earlier one in its place.
func (m Members) OwnedBy(machine Machine) Members { return m.where(machine.Owns) }

// InTheWay lists the voters that are not healthy, if the member of that name is one too many to
// restart. A member that is down costs nothing, and an etcd of fewer than three can never spare one.
func (m Members) InTheWay(name string, healthy []string) []string {
	voters := m.voters()
	var down []string
	for _, member := range voters {
		if !slices.Contains(healthy, member.Title()) {
			down = append(down, member.Title())
		}
	}
	counts := slices.Contains(healthy, name) && slices.ContainsFunc(voters, func(member Member) bool { return member.Name == name })
	if !counts || len(voters) < 3 || m.isQuorum(len(voters)-len(down)-1) {
		return nil
	}
	return down
}

// InitialCluster is --initial-cluster for a machine that joins, whether it has been added yet or not.
func (m Members) InitialCluster(joiner Machine) string {
	peers := []string{joiner.Name + "=" + joiner.PeerURL()}
	for _, member := range m.where(func(member Member) bool { return !joiner.Owns(member) }) {
		for _, address := range member.PeerURLs {
			// A joiner matches the others by their URLs, but needs a distinct name for each.
			peers = append(peers, cmp.Or(member.Name, member.ID)+"="+address)
		}
	}
	return strings.Join(peers, ",")
}

// Loss is what etcd loses with some of its machines.
type Loss string

// The losses, as they read in "etcd loses its …".
const (
	NoLoss     Loss = ""
	QuorumLoss Loss = "quorum"
	DataLoss   Loss = "data"
)

// LossWithout says what replacing these machines at once would cost. The members named in down keep
// their data, and do not vote.
func (m Members) LossWithout(replaced []Machine, down []string) Loss {
	voters := m.voters()
	left := voters.where(func(member Member) bool {
		return !slices.ContainsFunc(replaced, func(machine Machine) bool { return machine.Owns(member) })
	})
	voting := left.where(func(member Member) bool { return !slices.Contains(down, member.Title()) })
	switch {
	case len(left) == 0 && len(voters) > 0:
		return DataLoss
	case len(left) == len(voters) || m.isQuorum(len(voting)):
		return NoLoss
	}
	return QuorumLoss
}
