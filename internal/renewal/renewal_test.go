package renewal_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90d": 2160 * time.Hour, "1h30m": 90 * time.Minute, "1y": 8760 * time.Hour, "8760h": 8760 * time.Hour, "0s": 0,
		" 90 D\r\n": 2160 * time.Hour, "1h 30m": 90 * time.Minute, "1.5h": 90 * time.Minute, "\ufeff010s": 10 * time.Second, "100y": renewal.MaxDuration,
	} {
		got, err := renewal.ParseDuration(text)
		fixture.OK(t, err)
		fixture.Equal(t, text, got, want)
	}
	for text, phrase := range map[string]string{
		"": "empty", "90": "without a unit", "1h30": "without a unit", "3M": "minutes or months", "2w": `unknown unit "w"`, "90 days": `unknown unit "days"`,
		"-1h": "not a duration", "101y": "limit of 100y", "99999999999999999999999y": "limit of 100y", "0.5s": "whole number", strings.Repeat("1s", 50): "too long",
	} {
		_, err := renewal.ParseDuration(text)
		fixture.Refused(t, err, phrase)
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"90d", "1h30m", "1.5y", "08s", "1e9s", "100y1s", "0.0000001y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := renewal.ParseDuration(text)
		if err != nil {
			return
		}
		if d < 0 || d > renewal.MaxDuration {
			t.Fatalf("%q gives %v", text, d)
		}
		fixture.Equal(t, "round trip", fixture.Must(renewal.ParseDuration(renewal.FormatDuration(d))), d)
	})
}

func TestRenewAt(t *testing.T) {
	leaf := renewal.Defaults{Life: renewal.Year, Share: 3}
	for name, test := range map[string]struct {
		policy     renewal.Policy
		life, want time.Duration
	}{
		"a third of eight hours":      {renewal.Policy{Defaults: leaf}, 8 * time.Hour, 320 * time.Minute},
		"a tenth of ten years":        {renewal.Policy{Defaults: renewal.Defaults{Share: 10}}, 10 * renewal.Year, 9 * renewal.Year},
		"an hour with the backdating": {renewal.Policy{Defaults: leaf, Life: 55 * time.Minute}, 55 * time.Minute, 2200 * time.Second},
		"at expiry":                   {renewal.Policy{Defaults: leaf, Early: new(time.Duration(0))}, time.Hour, time.Hour},
		"cut shorter than its window": {renewal.Policy{Defaults: leaf, Early: new(renewal.Day)}, time.Hour, -renewal.Backdate},
	} {
		fixture.Equal(t, name, test.policy.RenewAt(renewal.NewSpan(fixture.Now, test.life)).Sub(fixture.Now), test.want)
	}
}

func TestANewCredentialIsNeverDue(t *testing.T) {
	fixture.Property(t, func(t *rapid.T) {
		seconds := rapid.Int64Range(1, int64(renewal.MaxDuration/time.Second)).Draw(t, "life")
		policy := renewal.Policy{Defaults: renewal.Defaults{Share: rapid.SampledFrom([]time.Duration{3, 10}).Draw(t, "share")}, Life: time.Duration(seconds) * time.Second}
		if rapid.Bool().Draw(t, "early") {
			policy.Early = new(time.Duration(rapid.Int64Range(0, seconds-1).Draw(t, "window")) * time.Second)
		}
		fixture.OK(t, policy.Check(policy.Life))
		now := fixture.Now.Add(time.Duration(rapid.Int64Range(0, int64(renewal.Year)).Draw(t, "now")))
		span := renewal.NewSpan(now, policy.Life)
		if at := policy.RenewAt(span); renewal.Due(at, now, now, false) || at.After(span.End) {
			t.Fatalf("issued at %v until %v, it renews at %v", now, span.End, at)
		}
	})
}

func TestDue(t *testing.T) {
	at := fixture.Now
	before, after := at.Add(-time.Second), at.Add(time.Second)
	fixture.Equal(t, "not yet", renewal.Due(at, before, before, false), false)
	fixture.Equal(t, "by the clock", renewal.Due(at, before, at, false), true)
	fixture.Equal(t, "by the clock, with a change pending", renewal.Due(at, before, after, true), false)
	fixture.Equal(t, "by the record, with a change pending", renewal.Due(at, at, after, true), true)
}

func TestRotationSteps(t *testing.T) {
	step := func(generation int64, phase string) renewal.Step {
		return fixture.Must(renewal.NewStep(generation, phase))
	}
	order := []renewal.Step{step(0, "finish"), step(1, "trust"), step(1, "sign"), step(1, "finish"), step(2, "trust"), step(2, "sign")}
	for i, last := range order {
		for j, next := range order {
			allowed := j == i || j == i+1 || j == i-1 && i != 3
			fixture.Equal(t, last.String()+" to "+next.String(), next.CheckAfter(last) == nil, allowed)
		}
	}
	fixture.Refused(t, step(1, "finish").CheckAfter(step(0, "finish")), `apply { generation = 1, phase = "trust" } first`)
	fixture.Refused(t, step(0, "finish").CheckAfter(step(1, "finish")), "older CAs are gone")
	_, err := renewal.NewStep(0, "trust")
	fixture.Refused(t, err, "generation 1")
	_, err = renewal.NewStep(1, "done")
	fixture.Refused(t, err, "not a phase")
}
