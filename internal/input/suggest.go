package input

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest is the remedy for a name that is not among the known ones.
func Suggest(name string, known []string) string {
	if meant := Meant(name, known); meant != "" {
		return "write " + meant
	}
	return "use one of " + List(slices.Sorted(slices.Values(known)))
}

// Meant returns the known name that was probably meant, or nothing.
func Meant(name string, known []string) string {
	for _, other := range confusions()[fold(name)] {
		if slices.Contains(known, other) {
			return other
		}
	}
	// Two letters that changed places count as two edits, which would turn a short word into any other.
	const shortName = 4
	edits := 2
	if len(name) <= shortName {
		edits = 1
	}
	if meant := nearest(name, known, edits); meant != "" {
		return meant
	}
	// A word too few or too many, as in private_key for private_key_pem.
	within := func(part, whole string) bool {
		return strings.HasPrefix(whole, part+"_") || strings.HasSuffix(whole, "_"+part)
	}
	related := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return !within(name, other) && !within(other, name) })
	if len(related) == 1 {
		return related[0]
	}
	return ""
}

// nearest returns the known name that is fewest edits away, or nothing if each is over the most.
func nearest(name string, known []string, most int) string {
	const longestName = 64
	name, best := fold(name), ""
	if len(name) > longestName {
		return ""
	}
	for _, other := range slices.Sorted(slices.Values(known)) {
		if distance := levenshtein.Distance(name, fold(other), nil); distance <= most {
			best, most = other, distance-1
		}
	}
	return best
}

// fold makes one name of snake_case, kebab-case and camelCase.
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(Trim(name), "_", ""), "-", ""))
}

// confusions has, by folded name, our words for what other tools call so.
func confusions() map[string][]string {
	addresses, userData, privateKey, bastion := []string{"addresses", "host"}, []string{"base_config"}, []string{"private_key_pem"}, []string{"bastion"}
	return map[string][]string{
		"ip": addresses, "ips": addresses, "ipaddress": addresses, "ipaddresses": addresses, "ipv4address": addresses, "privateip": addresses,
		"nodeip": addresses, "address": addresses, "host": addresses, "hostname": addresses, "sans": addresses, "dnsnames": addresses,
		"userdata": userData, "cloudinit": userData, "cloudconfig": userData, "customdata": userData, "ignition": userData,
		"key": privateKey, "keys": privateKey, "keypem": privateKey, "tlskey": privateKey, "identityfile": privateKey,
		"username": {"user"}, "login": {"user"}, "hostkey": {"known_hosts"}, "hostkeys": {"known_hosts"},
		"crt": {"cert_pem"}, "certificate": {"cert_pem"}, "certificatepem": {"cert_pem"}, "tlscrt": {"cert_pem"},
		"writefiles": {"extra_files"}, "permissions": {"file_modes"}, "kubeletargs": {"kubelet_extra_args"},
		"ttl": {"token_validity"}, "tokenttl": {"token_validity"}, "audience": {"audiences"}, "aud": {"audiences"}, "iss": {"issuer"},
		"bastionhost": bastion, "bastionhostkey": bastion, "bastionport": bastion, "bastionuser": bastion, "bastionprivatekey": bastion,
		"bastioncertificate": bastion, "jumphost": bastion, "proxyjump": bastion,
		"step": {"phase"}, "stage": {"phase"}, "gen": {"generation"},
	}
}
