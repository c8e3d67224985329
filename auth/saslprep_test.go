package auth

import "testing"

func TestSASLprep(t *testing.T) {
	const unchanged = ""
	for _, tt := range []struct{ name, in, want string }{
		{"ASCII, controls included", "a b\x07", unchanged},
		{"fraction", "1½", "11\u20442"},
		{"soft hyphen", "pass\u00adword", "password"},
		{"no-break space", "x\u00a0y", "x y"},
		{"zero-width space", "x\u200by", "x y"},
		{"nothing left", "\u00ad\ufeff", unchanged},
		{"ligature", "\ufb01n", "fin"},
		{"composed", "n\u0303", "ñ"},
		{"marks reordered", "a\u0302\u0323", "\u1ead"},
		{"blocked mark", "a\u0305\u0301", unchanged},
		{"excluded from composition", "\u0958", "\u0915\u093c"},
		{"Hangul", "\u1112\u1161\u11ab", "한"},
		{"Hangul syllable and tail", "하\u11ab", "한"},
		{"control", "½\x01", unchanged},
		{"emoji", "½🙂", unchanged},
		{"newer than Unicode 3.2", "\u1d2e", unchanged},
		{"checked before normalising", "e\u0341", unchanged},
		{"right to left", "\u05d0\u00a0\u05d1", "\u05d0 \u05d1"},
		{"mixed directions", "\u05d0\u00aa\u05d1", unchanged},
		{"right to left, ending otherwise", "\u05d0\u00a0", unchanged},
		{"not UTF-8", "½\xff", unchanged},
	} {
		if tt.want == unchanged {
			tt.want = tt.in
		}
		if got := SASLprep(tt.in); got != tt.want {
			t.Errorf("%s: SASLprep(%+q) = %+q, want %+q", tt.name, tt.in, got, tt.want)
		}
	}
}
