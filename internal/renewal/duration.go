package renewal

import (
	"fmt"
	"strings"
	"time"
)

// Day and Year have fixed lengths, so that a duration means the same on any date.
const (
	Day  = 24 * time.Hour
	Year = 365 * Day
)

// Units are the letters in which durations are written.
func Units() map[string]time.Duration {
	return map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day, "y": Year}
}

// FormatDuration writes d as people type a duration.
func FormatDuration(d time.Duration) string {
	if d > Year && d%Year == 0 {
		return fmt.Sprintf("%dy", d/Year)
	}
	lengths := Units()
	var text strings.Builder
	for _, unit := range []string{"d", "h", "m", "s"} {
		if count := d / lengths[unit]; count > 0 {
			fmt.Fprintf(&text, "%d%s", count, unit)
			d %= lengths[unit]
		}
	}
	// Alone, or after days, "m" could be months, and a life that is written so is refused.
	if text.Len() == 0 || strings.HasSuffix(text.String(), "m") && !strings.Contains(text.String(), "h") {
		text.WriteString("0s")
	}
	return text.String()
}

// FormatTime writes a time as outputs and messages show it: RFC 3339, in UTC.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }
