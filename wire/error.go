package wire

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Error is an error or a notice that the server sent.
type Error struct {
	Severity string // ERROR, FATAL, WARNING and so on, never translated
	Code     string // the SQLSTATE
	Message  string
	Detail   string
	Hint     string
	Where    string // the call stack inside the server, or COPY's line and column

	// Position counts characters into the statement from 1; 0 is unknown.
	Position int
	// InternalQuery is a statement that the server itself ran, such as one in a
	// function, and InternalPosition is the position in that.
	InternalQuery    string
	InternalPosition int

	SchemaName     string
	TableName      string
	ColumnName     string
	DataTypeName   string
	ConstraintName string

	// File, Line and Routine are the place in the server's source code.
	File    string
	Line    int
	Routine string

	place string // Position as a line, a column and the SQL there
}

// Error returns the severity, the server's message, the SQLSTATE and the place
// in the SQL. Detail is left out, because it quotes the values of rows.
func (e *Error) Error() string {
	return e.Severity + ": " + e.Message + " (SQLSTATE " + e.Code + ")" + e.place
}

// SQLState returns Code.
func (e *Error) SQLState() string { return e.Code }

// Fatal reports whether the server ends the session after this error.
func (e *Error) Fatal() bool { return e.Severity == "FATAL" || e.Severity == "PANIC" }

// Locate makes e's text show its Position in the statement that begins offset
// bytes into source. It returns false if the server gave no position.
func Locate(e *Error, source string, offset int) bool {
	if e.Position <= 0 {
		return false
	}
	for n := 1; n < e.Position && offset < len(source); n++ {
		_, size := utf8.DecodeRuneInString(source[offset:])
		offset += size
	}
	e.place = " at " + Place(source, offset)
	return true
}

// Place names a byte offset in SQL by line and column, with the words there.
// They stop short of any quoted string, which could be a secret.
func Place(source string, offset int) string {
	const shown = 40
	before, after := source[:offset], source[offset:]
	line := strings.TrimPrefix(before[strings.LastIndexByte(before, '\n')+1:], "\uFEFF")
	place := fmt.Sprintf("line %d, column %d", strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1)
	if end := strings.IndexAny(after, "'$\r\n"); end >= 0 {
		after = after[:end]
	}
	if after = strings.TrimSpace(after); after == "" {
		return place
	}
	return fmt.Sprintf("%s: %.*s", place, shown, after)
}

// DecodeError decodes an ErrorResponse or a NoticeResponse. The result does
// not alias body.
func DecodeError(body []byte) (*Error, error) {
	c := cursor{rest: body}
	var e Error
	var translatedSeverity string
	for field := c.take(1); !c.failed && field[0] != 0; field = c.take(1) {
		value := string(c.cstring())
		switch field[0] {
		case 'S':
			translatedSeverity = value
		case 'V':
			e.Severity = value
		case 'C':
			e.Code = value
		case 'M':
			e.Message = value
		case 'D':
			e.Detail = value
		case 'H':
			e.Hint = value
		case 'W':
			e.Where = value
		case 'P':
			e.Position, _ = strconv.Atoi(value)
		case 'q':
			e.InternalQuery = value
		case 'p':
			e.InternalPosition, _ = strconv.Atoi(value)
		case 's':
			e.SchemaName = value
		case 't':
			e.TableName = value
		case 'c':
			e.ColumnName = value
		case 'd':
			e.DataTypeName = value
		case 'n':
			e.ConstraintName = value
		case 'F':
			e.File = value
		case 'L':
			e.Line, _ = strconv.Atoi(value)
		case 'R':
			e.Routine = value
		}
	}
	e.Severity = cmp.Or(e.Severity, translatedSeverity) // poolers send only the older field
	if err := c.end("ErrorResponse"); err != nil {
		return nil, err
	}
	return &e, nil
}
