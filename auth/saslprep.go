package auth

import (
	"slices"
	"strings"
	"unicode/utf8"
)

//go:generate go run -C gen .

// SASLprep prepares a password for SCRAM exactly as the server does. That is
// RFC 4013 with two changes: the checks come before normalisation, and a
// password that fails them, or is not UTF-8, is used as it is.
func SASLprep(password string) string {
	if !utf8.ValidString(password) || utf8.RuneCountInString(password) == len(password) {
		return password
	}
	mapped := []rune(strings.Map(mapRune, password))
	if len(mapped) == 0 || slices.ContainsFunc(mapped, within(rejected)) {
		return password
	}
	if rtl := within(rightToLeft); slices.ContainsFunc(mapped, rtl) &&
		(slices.ContainsFunc(mapped, within(leftToRight)) || !rtl(mapped[0]) || !rtl(mapped[len(mapped)-1])) {
		return password
	}
	return string(compose(reorder(decompose(mapped))))
}

// mapRune applies RFC 3454's tables C.1.2 and then B.1.
func mapRune(r rune) rune {
	switch {
	case r == 0xA0, r == 0x1680, 0x2000 <= r && r <= 0x200B, r == 0x202F, r == 0x205F, r == 0x3000:
		return ' '
	case r == 0xAD, r == 0x34F, r == 0x1806, 0x180B <= r && r <= 0x180D, r == 0x200C, r == 0x200D, r == 0x2060,
		0xFE00 <= r && r <= 0xFE0F, r == 0xFEFF:
		return -1
	}
	return r
}

// The rows of the generated tables, each of which is sorted.
type (
	span  struct{ first, last rune }
	entry struct {
		r     rune
		value uint16
	}
	composition struct{ base, mark, composed rune }
)

func within(spans []span) func(rune) bool {
	return func(r rune) bool {
		i, _ := slices.BinarySearchFunc(spans, r, func(s span, r rune) int { return int(s.last - r) })
		return i < len(spans) && spans[i].first <= r
	}
}

func find(entries []entry, r rune) (int, bool) {
	return slices.BinarySearchFunc(entries, r, func(e entry, r rune) int { return int(e.r - r) })
}

func combiningClass(r rune) int {
	if i, ok := find(combiningClasses, r); ok {
		return int(combiningClasses[i].value)
	}
	return 0
}

// decompose, reorder and compose are the three steps of NFKC. Hangul syllables
// stay whole, since composing would only make them again.
func decompose(text []rune) (out []rune) {
	for _, r := range text {
		i, ok := find(decompositionEnds, r)
		if !ok {
			out = append(out, r)
			continue
		}
		var start uint16
		if i > 0 {
			start = decompositionEnds[i-1].value
		}
		out = append(out, []rune(decompositionText[start:decompositionEnds[i].value])...)
	}
	return out
}

func reorder(text []rune) []rune {
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && combiningClass(text[end]) != 0 {
			end++
		}
		slices.SortStableFunc(text[start:end], func(a, b rune) int { return combiningClass(a) - combiningClass(b) })
		start = end
	}
	return text
}

func compose(text []rune) []rune {
	out := text[:0]
	starter, lastClass := -1, 0
	for _, r := range text {
		class := combiningClass(r)
		if starter >= 0 && (starter == len(out)-1 || lastClass < class) {
			if composed, ok := composePair(out[starter], r); ok {
				out[starter] = composed
				continue
			}
		}
		if class == 0 {
			starter = len(out)
		}
		out, lastClass = append(out, r), class
	}
	return out
}

func composePair(base, mark rune) (rune, bool) {
	// Hangul composes by arithmetic (The Unicode Standard, section 3.12).
	const (
		syllable, lead, vowel, trail = 0xAC00, 0x1100, 0x1161, 0x11A7
		leads, vowels, trails        = 19, 21, 28
	)
	if lead <= base && base < lead+leads && vowel <= mark && mark < vowel+vowels {
		return syllable + ((base-lead)*vowels+mark-vowel)*trails, true
	}
	if n := base - syllable; 0 <= n && n < leads*vowels*trails && n%trails == 0 && trail < mark && mark < trail+trails {
		return base + mark - trail, true
	}
	i, ok := slices.BinarySearchFunc(compositions, base, func(c composition, base rune) int {
		if c.base != base {
			return int(c.base - base)
		}
		return int(c.mark - mark)
	})
	if !ok {
		return 0, false
	}
	return compositions[i].composed, true
}
