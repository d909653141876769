package input

import (
	"fmt"
	"regexp"
)

// Some is List for names of which there may be thousands: it shows limit of them, and counts the rest.
func Some[S ~string](names []S, limit int) string {
	if len(names) <= limit {
		return List(names)
	}
	return fmt.Sprintf("%s and %d more", List(names[:limit]), len(names)-limit)
}

// secretText matches a private key, PEM in base64, a bootstrap token and a JWT.
var secretText = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(PRIVATE KEY-----|$)|LS0tLS1[A-Za-z0-9+/=]+|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\beyJ[\w-]+\.[\w-]+\.[\w-]+`)

// Redact takes out of another program's words any key or token that it let slip.
func Redact(text string) string { return secretText.ReplaceAllString(text, "(secret)") }
