package conn

import (
	"bytes"
	"strconv"
)

// A Tag is the server's summary of a finished statement.
type Tag struct {
	Command string // such as "SELECT", "INSERT" or "CREATE TABLE"
	Rows    int64  // the rows that it changed or returned
}

// RowsAffected returns the number of rows changed or returned.
func (t Tag) RowsAffected() int64 { return t.Rows }

// String returns the tag as psql prints it.
func (t Tag) String() string {
	switch t.Command {
	case "INSERT":
		return "INSERT 0 " + strconv.FormatInt(t.Rows, 10)
	case "SELECT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "MOVE":
		return t.Command + " " + strconv.FormatInt(t.Rows, 10)
	}
	return t.Command
}

// usualCommands spares the usual tags an allocation.
var usualCommands = [...]string{"SELECT", "COMMIT", "RESET", "UPDATE", "INSERT", "DELETE", "BEGIN", "ROLLBACK", "COPY"}

func parseTag(text []byte) (tag Tag) {
	end := len(text)
	for scale := int64(1); end > 0 && text[end-1]-'0' <= 9; scale *= 10 {
		end--
		tag.Rows += int64(text[end]-'0') * scale
	}
	if end < len(text) {
		text = bytes.TrimSuffix(bytes.TrimSuffix(text[:end], []byte(" ")), []byte(" 0")) // INSERT has a zero before its count
	}
	for _, command := range usualCommands {
		if string(text) == command {
			tag.Command = command
			return tag
		}
	}
	tag.Command = string(text)
	return tag
}
