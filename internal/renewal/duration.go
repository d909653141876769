package renewal

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Day and Year have fixed lengths, so that a duration means the same on any date.
const (
	Day  = 24 * time.Hour
	Year = 365 * Day

	// MaxDuration is the longest duration that ParseDuration accepts.
	MaxDuration = 100 * Year
)

const (
	maxDurationText = 48
	durationHint    = `write a number and one of the units s, m, h, d or y, such as "90d" or "1h30m"`
)

var (
	durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-zA-Z]*)\s*`)
	unitLengths  = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day, "y": Year}
)

// ParseDuration reads a whole number of seconds written as "90d", "1h30m" or "1.5y".
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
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
		unit, known := unitLengths[strings.ToLower(term[2])]
		switch {
		case term[2] == "":
			return 0, fmt.Errorf("%q has a number without a unit; %s", text, durationHint)
		case term[2] == "M":
			return 0, fmt.Errorf(`%q could mean minutes or months; write "m" for minutes, and months as days ("30d")`, text)
		case !known:
			return 0, fmt.Errorf("%q has the unknown unit %q; %s", text, term[2], durationHint)
		}
		count, _ := new(big.Rat).SetString(term[1]) // the pattern admits decimals only
		seconds.Add(seconds, count.Mul(count, big.NewRat(int64(unit/time.Second), 1)))
		rest = rest[len(term[0]):]
	}
	if seconds.Cmp(big.NewRat(int64(MaxDuration/time.Second), 1)) > 0 {
		return 0, fmt.Errorf("%q is over the limit of %s; choose a shorter time", text, FormatDuration(MaxDuration))
	}
	if !seconds.IsInt() {
		return 0, fmt.Errorf("%q is not a whole number of seconds, which is all a certificate can hold; round it", text)
	}
	return time.Duration(seconds.Num().Int64()) * time.Second, nil
}

// FormatDuration writes d so that ParseDuration reads it back.
func FormatDuration(d time.Duration) string {
	if d > Year && d%Year == 0 {
		return fmt.Sprintf("%dy", d/Year)
	}
	var text strings.Builder
	for _, unit := range []string{"d", "h", "m", "s"} {
		if count := d / unitLengths[unit]; count > 0 {
			fmt.Fprintf(&text, "%d%s", count, unit)
			d %= unitLengths[unit]
		}
	}
	if text.Len() == 0 {
		return "0s"
	}
	return text.String()
}
