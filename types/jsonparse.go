package types

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const maxJSONDepth = 10000 // as in encoding/json

var errJSONDepth = fmt.Errorf("the JSON is nested more than %d deep; use string", maxJSONDepth)

// parseJSON is json.Unmarshal into an any, except that a number which float64
// would change stays a json.Number.
func parseJSON(doc []byte) (any, error) {
	p := jsonParser{doc: doc}
	v := p.value(0)
	if p.peek(); p.pos < len(doc) {
		p.fail(errMalformed)
	}
	if p.err != nil {
		return nil, p.err
	}
	return v, nil
}

func parseJSONAs[T any](doc []byte) (T, error) {
	v, err := parseJSON(doc)
	typed, ok := v.(T)
	if !ok && v != nil {
		err = errors.New("it is another kind of JSON value; use any")
	}
	return typed, err
}

// A jsonParser's first failure sticks, and ends the input.
type jsonParser struct {
	doc     []byte
	pos     int
	err     error
	strings stringSlab
}

func (p *jsonParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.pos = len(p.doc)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	for ; p.pos < len(p.doc); p.pos++ {
		if c := p.doc[p.pos]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *jsonParser) skip(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.pos++
	return true
}

func (p *jsonParser) expect(c byte) {
	if !p.skip(c) {
		p.fail(errMalformed)
	}
}

func (p *jsonParser) skipWord(word string) bool {
	if !strings.HasPrefix(asString(p.doc[p.pos:]), word) {
		return false
	}
	p.pos += len(word)
	return true
}

// more steps to the next member of an object or array, or past its end.
func (p *jsonParser) more(first bool, end byte) bool {
	if p.skip(end) {
		return false
	}
	if !first {
		p.expect(',')
	}
	return p.err == nil
}

func (p *jsonParser) value(depth int) any {
	switch c := p.peek(); {
	case c == '"':
		return p.string()
	case depth == maxJSONDepth && (c == '{' || c == '['):
		p.fail(errJSONDepth)
	case p.skip('{'):
		object := map[string]any{}
		for first := true; p.more(first, '}'); first = false {
			key := p.string()
			p.expect(':')
			object[key] = p.value(depth + 1)
		}
		return object
	case p.skip('['):
		var buf [8]any
		list := buf[:0]
		for first := true; p.more(first, ']'); first = false {
			if len(list) == cap(list) { // append would grow a long list a quarter at a time
				list = append(make([]any, 0, 2*len(list)), list...)
			}
			list = append(list, p.value(depth+1))
		}
		return append(make([]any, 0, len(list)), list...)
	case p.skipWord("true"):
		return true
	case p.skipWord("false"):
		return false
	case p.skipWord("null"):
	default:
		token := p.number()
		if v, exact := exactFloat(token); exact {
			return v
		}
		return json.Number(token)
	}
	return nil
}

// quoted returns the next string with its quotes, and whether it has no escapes.
func (p *jsonParser) quoted() (token []byte, plain bool) {
	p.expect('"')
	plain = true
	for i := p.pos; i < len(p.doc); i++ {
		switch c := p.doc[i]; {
		case c == '"':
			token, p.pos = p.doc[p.pos-1:i+1], i+1
			return token, plain
		case c == '\\':
			plain = false
			i++
		case c < ' ':
			plain = false
		}
	}
	p.fail(errMalformed)
	return []byte(`""`), true
}

func (p *jsonParser) string() string {
	token, plain := p.quoted()
	if plain {
		return p.strings.copy(token[1:len(token)-1], len(p.doc)-p.pos)
	}
	var s string
	if json.Unmarshal(token, &s) != nil {
		p.fail(errMalformed)
	}
	return s
}

func (p *jsonParser) number() []byte {
	start := p.pos
	p.skipWord("-")
	if !p.skipWord("0") {
		p.digits()
	}
	if p.skipWord(".") {
		p.digits()
	}
	if p.skipWord("e") || p.skipWord("E") {
		_ = p.skipWord("+") || p.skipWord("-")
		p.digits()
	}
	return p.doc[start:p.pos]
}

func (p *jsonParser) digits() {
	start := p.pos
	for p.pos < len(p.doc) && p.doc[p.pos]-'0' <= 9 {
		p.pos++
	}
	if p.pos == start {
		p.fail(errMalformed)
	}
}

// exactFloat reports whether the JSON number comes back from a float64 unchanged.
func exactFloat(token []byte) (v float64, exact bool) {
	v, err := strconv.ParseFloat(asString(token), 64)
	if err != nil {
		return 0, false
	}
	if len(token) <= 15 && 1e-300 < math.Abs(v) && math.Abs(v) < 1<<53 {
		return v, true
	}
	// Past 2^53, digits that print back the same may still be a different integer.
	if math.Abs(v) > 1<<53 && !bytes.ContainsAny(token, "eE") {
		return 0, false
	}
	var printed, a, b [32]byte
	return v, bytes.Equal(significantDigits(a[:0], token), significantDigits(b[:0], strconv.AppendFloat(printed[:0], v, 'e', -1, 64)))
}

func significantDigits(dst, number []byte) []byte {
	for _, c := range number {
		if c == 'e' || c == 'E' {
			break
		}
		if c != '-' && c != '.' {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

// hasInexactNumber reports whether doc has a number that float64 would change.
func hasInexactNumber(doc []byte) bool {
	for p := (jsonParser{doc: doc}); p.pos < len(doc); {
		if c := doc[p.pos]; c == '"' {
			p.quoted()
		} else if c-'0' > 9 {
			p.pos++
		} else if _, exact := exactFloat(p.number()); !exact {
			return true
		}
	}
	return false
}
