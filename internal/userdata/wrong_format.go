package userdata

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
)

var (
	// No shell has a command that ends in a colon or is a dash, or a group that opens with a quoted key.
	yamlStart    = regexp.MustCompile(`^(---(\s|$)|-\s|%YAML|\{?\s*(["'][\w.-]+["']\s*:|[A-Za-z_][\w.-]*:(\s|$)))`)
	butaneConfig = regexp.MustCompile(`(?m)^\{?\s*["']?variant["']?: *["']?(fcos|flatcar|openshift|r4e|fiot)\b`)
	otherPart    = regexp.MustCompile(`^(?i)(content-type:|mime-version:|#include(-once)?\s*$|#include(-once)? +https?:|#part-handler)`)
	windowsPart  = regexp.MustCompile(`^(?i)(<powershell>|<script>|#ps1(_\w+)?\s*$|rem cmd)`)
	encodedStart = regexp.MustCompile(`^(#!|#cloud-config|## *template|Content-Type:|\{\s*"|\x1f)`)

	errButane = errors.New("the configuration is a Butane config; translate it with `butane`, and set format = \"ignition\"")
)

// checkIsScript refuses text without a #! line that is in another format.
func checkIsScript(text string) error {
	first, _, _ := strings.Cut(text, "\n")
	start := withoutComments(renderRoughly(text))
	packed, notBase64 := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	switch {
	case strings.HasPrefix(first, cloudConfigHeader):
		return errors.New(`the configuration is a cloud-config, but the format is shell; set format = "cloud-init"`)
	case otherPart.MatchString(first):
		return errors.New("the configuration is a MIME message or another kind of cloud-init part, but the format is shell; give one script")
	case windowsPart.MatchString(first):
		return errors.New("the configuration is a script for Windows; give an sh or bash script")
	case notBase64 == nil && encodedStart.Match(packed):
		return errors.New("the configuration is in base64, and perhaps gzipped; give its plain text")
	case !yamlStart.MatchString(start):
		return nil
	case strings.HasPrefix(start, "{") && strings.Contains(start, `"ignition"`):
		return errors.New(`the configuration is an Ignition config, but the format is shell; set format = "ignition"`)
	case butaneConfig.MatchString(start):
		return errButane
	}
	return errors.New(`the configuration is YAML or JSON, but the format is shell; set format = "cloud-init" for a cloud-config, or begin a script with #!/bin/sh`)
}

// withoutComments drops the blank lines and comments at the top.
func withoutComments(text string) string {
	for text = strings.TrimSpace(text); strings.HasPrefix(text, "#"); text = strings.TrimSpace(text) {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}
