package input_test

import (
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90d": 2160 * time.Hour, "1h30m": 90 * time.Minute, "1y": 8760 * time.Hour, "8760h": 8760 * time.Hour, "0s": 0,
		" 90 D\r\n": 2160 * time.Hour, "1h 30m": 90 * time.Minute, "1.5h": 90 * time.Minute, "\ufeff010s": 10 * time.Second, "100y": input.MaxDuration,
	} {
		got, err := input.ParseDuration(text)
		fixture.OK(t, err)
		fixture.Equal(t, text, got, want)
	}
	for text, phrase := range map[string]string{
		"": "empty", "90": "without a unit", "1h30": "without a unit", "3M": "minutes or months", "2w": `unknown unit "w"`, "90 days": `unknown unit "days"`,
		"-1h": "not a duration", "101y": "limit of 100y", "99999999999999999999999y": "limit of 100y", "0.5s": "whole number", strings.Repeat("1s", 50): "too long",
	} {
		_, err := input.ParseDuration(text)
		fixture.Refused(t, err, phrase)
	}
}

func TestMinutesInALifeNeedHoursOrSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"12m0s": 12 * time.Minute, "1h30m": 90 * time.Minute, "0H 5m": 5 * time.Minute, "0m": 0, "360d": 360 * renewal.Day, "1d5m0s": renewal.Day + 5*time.Minute,
	} {
		got, err := input.ParseLife(text)
		fixture.OK(t, err)
		fixture.Equal(t, text, got, want)
	}
	for text, phrases := range map[string][]string{
		"12m": {`"12m0s" for minutes`, `"360d" for months`}, "1 M": {`"1m0s"`, `"30d"`}, "1.5m": {`"1m30s"`, `"45d"`}, "1y6m": {`"365d6m0s"`, `"545d"`},
		"6m15d": {`"195d"`}, "43200m": {`"30d" for minutes`, "months as days"}, "1h6M": {"minutes or months"}, "12mo": {`unknown unit "mo"`},
	} {
		_, err := input.ParseLife(text)
		fixture.Refused(t, err, phrases...)
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"90d", "1h30m", "1.5y", "08s", "1e9s", "5m", "1d5m", "100y1s", "0.0000001y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := input.ParseDuration(text)
		if err != nil {
			return
		}
		if d < 0 || d > input.MaxDuration {
			t.Fatalf("%q gives %v", text, d)
		}
		fixture.Equal(t, "round trip", fixture.Must(input.ParseLife(renewal.FormatDuration(d))), d)
	})
}
