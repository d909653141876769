package input

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// MaxDuration is the longest duration that ParseDuration accepts.
const MaxDuration = 100 * renewal.Year

const (
	maxDurationText = 48
	durationHint    = `write a number and one of the units s, m, h, d or y, such as "90d" or "1h30m"`
)

var (
	durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-zA-Z]*)\s*`)
	minutesTerm  = regexp.MustCompile(`\d+(?:\.\d+)?[ \t]*[mM]`)
)

// ParseLife is ParseDuration for a credential's life or its renewal window. People give those in
// months, so "m" is taken for minutes only beside hours or seconds.
func ParseLife(text string) (time.Duration, error) {
	text = Trim(text)
	asMinutes, err := ParseDuration(strings.ToLower(text))
	if err != nil || asMinutes == 0 || !strings.ContainsAny(text, "mM") || strings.ContainsAny(text, "hHsS") {
		return ParseDuration(text)
	}
	const daysInMonth = 30
	asMonths, err := ParseDuration(minutesTerm.ReplaceAllStringFunc(text, func(term string) string {
		count, _ := strconv.ParseFloat(strings.TrimRight(term, "mM \t"), 64) // the pattern admits decimals only
		return strconv.FormatFloat(count*daysInMonth, 'f', 0, 64) + "d"
	}))
	months := `months as days, such as "360d"`
	if err == nil {
		months = fmt.Sprintf("%q for months", renewal.FormatDuration(asMonths))
	}
	return 0, fmt.Errorf("%q could mean minutes or months; write %q for minutes, or %s", text, renewal.FormatDuration(asMinutes), months)
}

// ParseDuration reads a whole number of seconds written as "90d", "1h30m" or "1.5y".
func ParseDuration(text string) (time.Duration, error) {
	text = Trim(text)
	switch {
	case text == "":
		return 0, errors.New("the duration is empty; leave the argument out, or " + durationHint)
	case len(text) > maxDurationText:
		return 0, errors.New("the value is too long to be a duration; " + durationHint)
	}
	seconds := new(big.Rat)
	for rest := text; rest != ""; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, fmt.Errorf("%q is not a duration; %s", text, durationHint)
		}
		unit, known := renewal.Units()[strings.ToLower(term[2])]
		switch {
		case term[2] == "":
			return 0, fmt.Errorf("%q has a number without a unit; %s", text, durationHint)
		case term[2] == "M":
			return 0, fmt.Errorf(`%q could mean minutes or months; write minutes as in "5m0s", and months as days ("30d")`, text)
		case !known:
			return 0, fmt.Errorf("%q has the unknown unit %q; %s", text, term[2], durationHint)
		}
		count, _ := new(big.Rat).SetString(term[1]) // the pattern admits decimals only
		seconds.Add(seconds, count.Mul(count, big.NewRat(int64(unit/time.Second), 1)))
		rest = rest[len(term[0]):]
	}
	if seconds.Cmp(big.NewRat(int64(MaxDuration/time.Second), 1)) > 0 {
		return 0, fmt.Errorf("%q is over the limit of %s; choose a shorter time", text, renewal.FormatDuration(MaxDuration))
	}
	if !seconds.IsInt() {
		return 0, fmt.Errorf("%q is not a whole number of seconds, which is all a certificate can hold; round it", text)
	}
	return time.Duration(seconds.Num().Int64()) * time.Second, nil
}
