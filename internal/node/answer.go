package node

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// The limits of what a machine may answer, and of one manifest or file of settings in that.
const (
	MaxAnswer = 8 << 20
	MaxFile   = 1 << 20
)

// answer is what shell/observe.sh prints.
type answer struct {
	State
	processes []process
	units     map[string]string
	// undetailed and undigested are the files of the last batch that wait for those records.
	undetailed, undigested []string
}

// Parse reads a machine's answer to Questions.Script.
func Parse(text string, l layout.Layout) (*State, error) {
	a, err := parseAnswer(text)
	if err != nil {
		return nil, err
	}
	if a.Now.IsZero() {
		return nil, errGarbled
	}
	a.Layout = l
	a.findServices(a.processes, a.units)
	return &a.State, nil
}

// Complete adds a machine's answer to FollowUp.
func (s *State) Complete(text string) error {
	a, err := parseAnswer(text)
	if err != nil {
		return err
	}
	maps.Copy(s.Outcomes, a.Outcomes)
	maps.Copy(s.Fits, a.Fits)
	maps.Copy(s.halves, a.halves)
	for path, file := range a.Files {
		if !s.Has(path) {
			s.Files[path] = file
		}
	}
	return nil
}

var (
	errCutShort = errors.New("the node's answer was cut short; the transport must return all that a script prints")
	errGarbled  = errors.New("the node's answer is garbled; the transport must return just what a script prints, and nothing may change the node's files meanwhile")
	isDigest    = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
)

func parseAnswer(text string) (*answer, error) {
	if len(text) > MaxAnswer {
		return nil, fmt.Errorf("the node's answer is over the limit of %d MiB; remove what does not belong in %s", MaxAnswer>>20, layout.ManifestDir)
	}
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r", ""))
	end := strings.LastIndexByte(text, '\n')
	if end < 0 || !isDigest(text[end+1:]) {
		return nil, errCutShort
	}
	records, err := base64.StdEncoding.DecodeString(text[:end])
	if err != nil || Digest(text[:end]) != text[end+1:] {
		return nil, errGarbled
	}
	body, complete := strings.CutSuffix(string(records), "end\x00\x00\x00")
	if !complete {
		return nil, errCutShort
	}
	fields := strings.Split(body, "\x00")
	if len(fields)%3 != 1 {
		return nil, errGarbled
	}
	a := &answer{State: State{Files: map[string]File{}, Fits: map[string][]string{}, Outcomes: map[string]int{}, halves: map[string]string{}}, units: map[string]string{}}
	for record := range slices.Chunk(fields[:len(fields)-1], 3) {
		if err := a.add(record[0], record[1], record[2]); err != nil {
			return nil, err
		}
	}
	if len(a.undetailed)+len(a.undigested) > 0 {
		return nil, errGarbled
	}
	return a, nil
}

var addressField = regexp.MustCompile(` inet6? ([^/ ]+)`)

func (a *answer) add(kind, subject, value string) (err error) {
	switch kind {
	case "file":
		if len(value) > MaxFile {
			return tooLarge(subject)
		}
		a.Files[subject] = File{Public: value}
		a.undetailed, a.undigested = append(a.undetailed, subject), append(a.undigested, subject)
	case "link":
		if file, found := a.Files[subject]; found {
			file.IsLink = true
			a.Files[subject] = file
		}
	case "details":
		return a.addLines(&a.undetailed, value, readDetails)
	case "digests":
		return a.addLines(&a.undigested, value, func(file *File, line string) bool { file.Digest = line; return isDigest(line) })
	case "process":
		words := strings.FieldsFunc(value, func(r rune) bool { return r == '\n' })
		a.processes = append(a.processes, process{program: subject, words: words})
	case "started":
		if len(a.processes) == 0 {
			return errGarbled
		}
		a.processes[len(a.processes)-1].started = startOf(value)
	case "environment":
		if len(a.processes) == 0 {
			return errGarbled
		}
		a.processes[len(a.processes)-1].environment = value
	case "unit":
		a.units[subject] = value
	case "user":
		a.Users = append(a.Users, subject)
	case "aside":
		a.SetAside = append(a.SetAside, subject)
	case "etcd-data":
		a.HasEtcdData = true
	case "fits":
		a.Fits[subject] = append(a.Fits[subject], value)
	case "half":
		a.halves[subject] = value
	case "no-openssl":
		a.LacksOpenSSL = true
	case "addresses":
		for _, match := range addressField.FindAllStringSubmatch(value, -1) {
			if address, err := netip.ParseAddr(match[1]); err == nil {
				a.Addresses = append(a.Addresses, address)
			}
		}
	case "time":
		var seconds int64
		seconds, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		a.Now = time.Unix(seconds, 0).UTC()
	case "check":
		a.Outcomes[subject], err = strconv.Atoi(value)
	default:
		return errGarbled
	}
	if err != nil {
		return errGarbled
	}
	return nil
}

func tooLarge(path string) error {
	return fmt.Errorf("%s is over the limit of %d MiB for a manifest or a file of settings; move it elsewhere", input.Quote(path), MaxFile>>20)
}

// addLines reads one line for each file of the last batch.
func (a *answer) addLines(batch *[]string, text string, read func(*File, string) bool) error {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if len(lines) != len(*batch) {
		return errGarbled
	}
	for i, path := range *batch {
		file := a.Files[path]
		if !read(&file, lines[i]) {
			return errGarbled
		}
		a.Files[path] = file
	}
	*batch = nil
	return nil
}

// readDetails reads a file's mode, owner, time, inode and number of links.
func readDetails(file *File, line string) bool {
	fields := strings.Fields(line)
	if len(fields) < 5 {
		return false
	}
	last := fields[len(fields)-3:] // a group's name may hold a space
	mode, modeErr := strconv.ParseUint(fields[0], 8, 12)
	seconds, timeErr := strconv.ParseInt(last[0], 10, 64)
	file.Mode, file.Owner, file.ModTime = fs.FileMode(mode)&fs.ModePerm, strings.Join(fields[1:len(fields)-3], " "), time.Unix(seconds, 0).UTC()
	if last[2] == "1" {
		file.inode = last[1]
	}
	return modeErr == nil && timeErr == nil
}
