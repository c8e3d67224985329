package types

import (
	"errors"
	"math"
)

// Money is a value of type money, counted in the smallest unit that the
// server's lc_monetary has: cents, for dollars.
type Money int64

var moneyCodec = codec[Money]{
	readText: readMoneyText,
	readBinary: func(src []byte) (Money, error) {
		if len(src) != 8 {
			return 0, errMalformed
		}
		return Money(be.Uint64(src)), nil
	},
	appendText: func([]byte, Money) ([]byte, error) {
		return nil, errors.New("it must go as text here, which depends on lc_monetary; use string")
	},
	appendBinary: func(dst []byte, m Money) ([]byte, error) { return be.AppendUint64(dst, uint64(m)), nil },
}

// readMoneyText works in every locale: the server always writes all decimal
// places, and marks a negative amount with a minus or with parentheses.
func readMoneyText(src []byte) (Money, error) {
	var w whole
	digits := 0
	for _, c := range src {
		if c == '-' || c == '(' {
			w.negative = true
		} else if '0' <= c && c <= '9' {
			if w.abs > math.MaxInt64/10 {
				return 0, errMalformed
			}
			w.abs = w.abs*10 + uint64(c-'0')
			digits++
		}
	}
	if digits == 0 || !spanOf(8, true).holds(w) {
		return 0, errMalformed
	}
	return Money(w.bits()), nil
}
