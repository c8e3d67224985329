// Package ident quotes SQL identifiers.
package ident

import (
	"errors"
	"strings"
)

// Quote returns name as an identifier that means exactly name.
func Quote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuotePath quotes each part of a dotted name such as public.users. A part that
// is already in double quotes may hold dots.
func QuotePath(path string) (string, error) {
	if strings.IndexByte(path, 0) >= 0 {
		return "", errors.New("it holds a NUL byte")
	}
	var parts []string
	for more := true; more; {
		var part string
		if end := quotedLength(path); end > 0 && (end == len(path) || path[end] == '.') {
			part = path[:end]
			path, more = strings.CutPrefix(path[end:], ".")
		} else {
			part, path, more = strings.Cut(path, ".")
			part = Quote(part)
		}
		if part == `""` {
			return "", errors.New("it has an empty part")
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "."), nil
}

// quotedLength returns the length of the quoted identifier that starts s, or 0.
func quotedLength(s string) int {
	if !strings.HasPrefix(s, `"`) {
		return 0
	}
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			if !strings.HasPrefix(s[i+1:], `"`) {
				return i + 1
			}
			i++
		}
	}
	return 0
}
