package conninfo

import "strings"

// SplitOptions returns the settings in the value of the options key, written as
// "-c name=value" or "--name=value". ok is false if it holds anything else too.
func SplitOptions(options string) (settings []Setting, ok bool) {
	ok = true
	next := func() string {
		// Unlike a connection string, options gives quotes no meaning.
		word, rest, _ := cutValue(`\` + strings.TrimPrefix(strings.TrimLeft(options, spaces), `\`))
		options = strings.TrimLeft(rest, spaces)
		return word
	}
	for options = strings.TrimLeft(options, spaces); options != ""; {
		var pair string
		if word := next(); word == "-c" {
			pair = next()
		} else if strings.HasPrefix(word, "-c") || strings.HasPrefix(word, "--") {
			pair = word[2:]
		}
		if name, value, found := strings.Cut(pair, "="); found {
			settings = append(settings, Setting{strings.ReplaceAll(name, "-", "_"), value})
		} else {
			ok = false
		}
	}
	return settings, ok
}
