package cluster

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// ReadSettings takes a value of SettingsType. The result is unknown while it is open which credentials
// there are. The error has a line for each fault, which begins with the variable to change.
func ReadSettings(given input.Value) (input.Maybe[Settings], error) {
	v, err := SettingsType().Decode("", given)
	if err != nil {
		return input.Maybe[Settings]{}, err
	}
	deciding := append(nodesAndPools(), "layout", "deliver_ca_keys", "issue_on_node", "etcd_endpoints", "compact_workers", "keys_on_nodes")
	if !v.Get("issue_on_node").IsTrue() {
		deciding = append(deciding, "init_node")
	}
	if slices.ContainsFunc(deciding, func(name string) bool { return v.Get(name).IsUnknown() }) {
		return input.Unknown[Settings](), nil
	}

	port, _ := strconv.Atoi(v.Get("api_port").Text()) // checkPort reports a value that is not a port
	settings := Settings{
		Layout:        v.Get("layout").Text(),
		Endpoint:      readText(v.Get("endpoint")),
		APIPort:       ifKnown(port, !v.Get("api_port").IsUnknown()),
		ClusterDomain: readText(v.Get("cluster_domain")),
		ServiceCIDRs:  readTexts(v.Get("service_cidrs")),
		ExtraSANs:     readTexts(v.Get("extra_sans")),
		ControlPlanes: readMachines(v.Get(controlPlanesVariable)),
		EtcdNodes:     readMachines(v.Get(etcdNodesVariable)),
		Workers:       readMachines(v.Get(workersVariable)),
		ForeignEtcd:   len(v.Get("etcd_endpoints").Items()) > 0,
		InitNode:      v.Get("init_node").Text(),
		DeliverCAKeys: v.Get("deliver_ca_keys").IsTrue(),
		IssueOnNode:   v.Get("issue_on_node").IsTrue(),

		CompactWorkers: v.Get("compact_workers").IsTrue(),
		KeysOnNodes:    v.Get("keys_on_nodes").IsTrue(),
	}
	if faults := check(settings, v); faults != nil {
		err = errors.New(strings.Join(faults, ".\n"))
	}
	return input.Known(settings), err
}

func readText(v input.Value) input.Maybe[string] { return ifKnown(v.Text(), !v.IsUnknown()) }

// readTexts keeps a null item as a blank one, and an empty list apart from null.
func readTexts(v input.Value) input.Maybe[[]string] {
	if v.IsGiven() && len(v.Items()) == 0 {
		return input.Known([]string{})
	}
	return readAddresses(v).list()
}

func readAddresses(v input.Value) Addresses {
	if v.IsUnknown() {
		return Addresses{input.Unknown[string]()}
	}
	var addresses Addresses
	for _, item := range v.Items() {
		addresses = append(addresses, readText(item))
	}
	return addresses
}

func readMachines(v input.Value) map[string]Addresses {
	machines := make(map[string]Addresses, len(v.Fields()))
	for name, node := range v.Fields() {
		machines[name] = readAddresses(node.Get("addresses"))
	}
	return machines
}
