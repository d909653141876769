package fakecluster

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// call does what a program would. The machine first catches up with what the script has done to its files.
func (n *Node) call(program string, args []string, inputFile string) output {
	if program == "date" {
		return n.date(args)
	}
	n.settle()
	defer n.settle()
	switch program {
	case "curl":
		return n.curl(args, inputFile)
	case "hostname":
		return output{stdout: n.Name + "\n"}
	case "ip":
		family := "inet"
		if strings.Contains(n.Address, ":") {
			family = "inet6"
		}
		return output{stdout: fmt.Sprintf("1: lo    inet 127.0.0.1/8 scope host lo\n2: eth0    %s %s/24 scope global eth0\n", family, n.Address)}
	case "journalctl":
		at := slices.IndexFunc(args, func(arg string) bool { return arg == "--unit" || arg == "-u" })
		return output{stdout: strings.Join(n.journal[args[at+1]], "")}
	case "kill":
		return n.kill(args)
	case "kubeadm":
		return n.kubeadm(args)
	case "kubeadm.sh":
		if err := n.install(args[0]); err != nil {
			return failed(1, "%v", err)
		}
		return output{}
	case "sleep":
		pause, err := time.ParseDuration(args[0] + "s")
		if err == nil {
			n.cluster.pause(pause)
			return output{}
		}
	case "systemctl":
		return n.systemctl(args)
	}
	return n.unknown(program, args)
}

// unknown fails the test, since a script may hide the failure of a program.
func (n *Node) unknown(program string, args []string) output {
	n.cluster.t.Errorf("the fake node does not know `%s %s`", program, strings.Join(args, " "))
	return output{status: 2}
}

func (n *Node) date(args []string) output {
	at := n.cluster.Now()
	if i := slices.Index(args, "-r"); i >= 0 {
		info, err := os.Stat(args[i+1])
		if err != nil {
			return failed(1, "date: %v", err)
		}
		if info.ModTime().Nanosecond() == 0 { // see stampFiles
			at = info.ModTime().UTC()
		}
	}
	switch args[len(args)-1] {
	case "+%s":
		return output{stdout: fmt.Sprintln(at.Unix())}
	case "+%Y%m%d%H%M%S":
		return output{stdout: at.Format("20060102150405\n")}
	}
	return n.unknown("date", args)
}

func (n *Node) kill(args []string) output {
	if len(args) < 3 || args[0] != "-s" {
		return n.unknown("kill", args)
	}
	var out output
	for _, pid := range args[2:] {
		out = failed(1, "kill: No such process")
		for _, p := range n.processes {
			if p.runs() && strconv.Itoa(p.pid) == pid {
				out = output{}
				p.end("received signal " + args[1])
			}
		}
	}
	return out
}

func (n *Node) systemctl(args []string) output {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(words) != 2 {
		return n.unknown("systemctl", args)
	}
	unit := strings.TrimSuffix(words[1], ".service")
	// The kubelet's package enables its unit long before the node joins.
	if unit != kubelet && (unit != etcd && unit != etcdEvents || !n.Has("/etc/"+unit+".env")) {
		return failed(4, "Unit %s.service could not be found.", unit)
	}
	switch p := n.processes[unit]; words[0] {
	case "is-enabled", "start":
	case "is-active":
		if !p.runs() {
			return output{status: 3}
		}
	case "restart":
		if p.runs() {
			p.end("stopped by systemd")
		}
	default:
		return n.unknown("systemctl", args)
	}
	return output{}
}
