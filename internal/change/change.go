// Package change decides what one node needs, from what is wanted and what was observed on it.
package change
