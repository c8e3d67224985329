package script

import "strings"

const byteOrderMark = "\uFEFF"

type kind int

const (
	endOfInput kind = iota
	word            // a keyword or an unquoted name
	quoted          // a string or a quoted name
	comment         // a block comment; line comments count as white space
	symbol          // any other single byte
	unclosed        // a quote or comment that runs to the end
)

type token struct {
	kind   kind
	text   string
	offset int
}

// is compares with a keyword or a symbol. Equal lengths keep the folding to
// ASCII, as the server's is.
func (t token) is(text string) bool {
	return len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

// A lexer finds the tokens that decide where a statement ends.
type lexer struct {
	src             string
	pos             int
	standardStrings bool // a backslash in '...' is an ordinary character
}

func (l *lexer) next() token {
	l.pos = skipSpace(l.src, l.pos)
	start := l.pos
	kind := l.scan()
	return token{kind, l.src[start:l.pos], start}
}

// nextCode is next, past comments.
func (l *lexer) nextCode() token {
	for {
		if t := l.next(); t.kind != comment {
			return t
		}
	}
}

// skipMark drops a byte-order mark before a statement, which joined files have
// in the middle too.
func (l *lexer) skipMark() {
	for l.pos = skipSpace(l.src, l.pos); strings.HasPrefix(l.src[l.pos:], byteOrderMark); {
		l.pos = skipSpace(l.src, l.pos+len(byteOrderMark))
	}
}

func (l *lexer) scan() kind {
	rest := l.src[l.pos:]
	if rest == "" {
		return endOfInput
	}
	switch c := rest[0]; {
	case c == '\'':
		return l.scanString(1, !l.standardStrings)
	case c == '"':
		return l.scanUntil(1, `"`) // a doubled quote reads as two names in a row
	case strings.HasPrefix(rest, "/*"):
		return l.scanComment()
	case c == '$':
		n := 1
		for n < len(rest) && (isLetter(rest[n]) || n > 1 && isDigit(rest[n])) {
			n++
		}
		if strings.HasPrefix(rest[n:], "$") {
			return l.scanUntil(n+1, rest[:n+1])
		}
	case isLetter(c):
		return l.scanWord(rest)
	}
	l.pos++
	return symbol
}

func (l *lexer) scanWord(rest string) kind {
	switch first := rest[0] | ('a' - 'A'); {
	case (first == 'e' || first == 'b' || first == 'x') && strings.HasPrefix(rest[1:], "'"):
		return l.scanString(2, first == 'e')
	case first == 'u' && strings.HasPrefix(rest[1:], "&'"):
		return l.scanString(3, false)
	}
	n := 1
	for n < len(rest) && (isLetter(rest[n]) || isDigit(rest[n]) || rest[n] == '$') {
		n++
	}
	l.pos += n
	return word
}

func (l *lexer) scanString(opening int, backslashEscapes bool) kind {
	for i := l.pos + opening; i < len(l.src); i++ {
		switch c := l.src[i]; {
		case c == '\\' && backslashEscapes:
			i++
		case c == '\'':
			// The string goes on, with the same escapes, at a doubled quote
			// and at a quote on a later line.
			next := skipSpace(l.src, i+1)
			gap := l.src[i+1 : next]
			if !strings.HasPrefix(l.src[next:], "'") || gap != "" && !strings.ContainsAny(gap, "\r\n") {
				l.pos = i + 1
				return quoted
			}
			i = next
		}
	}
	l.pos = len(l.src)
	return unclosed
}

func (l *lexer) scanUntil(opening int, closing string) kind {
	_, after, found := strings.Cut(l.src[l.pos+opening:], closing)
	l.pos = len(l.src) - len(after)
	if !found {
		return unclosed
	}
	return quoted
}

func (l *lexer) scanComment() kind {
	for depth := 0; l.pos+1 < len(l.src); {
		switch l.src[l.pos : l.pos+2] {
		case "/*":
			depth++
			l.pos += 2
		case "*/":
			l.pos += 2
			if depth--; depth == 0 {
				return comment
			}
		default:
			l.pos++
		}
	}
	l.pos = len(l.src)
	return unclosed
}

// skipSpace returns the offset past white space and line comments.
func skipSpace(src string, i int) int {
	for i < len(src) {
		switch c := src[i]; {
		case c == ' ' || '\t' <= c && c <= '\r':
			i++
		case strings.HasPrefix(src[i:], "--"):
			for i < len(src) && src[i] != '\n' && src[i] != '\r' {
				i++
			}
		default:
			return i
		}
	}
	return i
}

func isLetter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= 0x80
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
