package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

const maxCancelKey = 256

// A cursor walks a body. Its failure sticks, so decoders check once, in end.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(n int) []byte {
	if c.failed || n < 0 || n > len(c.rest) {
		c.failed = true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); !c.failed {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) uint32() uint32 {
	if b := c.take(4); !c.failed {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) cstring() []byte {
	s := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return s
}

// bounded returns n, or fails if the bytes left cannot hold n items.
func (c *cursor) bounded(n uint32, itemSize int) int {
	if uint64(n)*uint64(itemSize) > uint64(len(c.rest)) {
		c.failed = true
		return 0
	}
	return int(n)
}

func (c *cursor) end(message string) error {
	if c.failed || len(c.rest) > 0 {
		return malformed(message)
	}
	return nil
}

func malformed(message string) error {
	return fmt.Errorf("%w: malformed %s", ErrProtocol, message)
}

// OutOfTurn returns the error for a message that may not come now.
func OutOfTurn(kind byte) error {
	return fmt.Errorf("%w: message %q came out of turn", ErrProtocol, kind)
}

// DecodeAuthentication returns a sign-in request and the data after it.
func DecodeAuthentication(body []byte) (request uint32, data []byte, err error) {
	c := cursor{rest: body}
	request = c.uint32()
	data = c.take(len(c.rest))
	return request, data, c.end("Authentication")
}

// DecodeSASLMechanisms returns the names in the data of an AuthSASL request.
func DecodeSASLMechanisms(data []byte) ([]string, error) {
	c := cursor{rest: data}
	var names []string
	for name := c.cstring(); len(name) > 0; name = c.cstring() {
		names = append(names, string(name))
	}
	return names, c.end("AuthenticationSASL")
}

// DecodeBackendKeyData returns what a cancel request must carry.
func DecodeBackendKeyData(body []byte) (pid uint32, key []byte, err error) {
	c := cursor{rest: body}
	pid = c.uint32()
	key = c.take(len(c.rest))
	c.failed = c.failed || len(key) < 4 || len(key) > maxCancelKey
	return pid, key, c.end("BackendKeyData")
}

// DecodeNegotiateProtocolVersion returns the newest version that the server
// speaks, and the protocol options that it does not know.
func DecodeNegotiateProtocolVersion(body []byte) (version uint32, unknown []string, err error) {
	c := cursor{rest: body}
	version = c.uint32()
	for range c.bounded(c.uint32(), 1) {
		unknown = append(unknown, string(c.cstring()))
	}
	return version, unknown, c.end("NegotiateProtocolVersion")
}

// DecodeParameterStatus returns a reported setting.
func DecodeParameterStatus(body []byte) (name, value []byte, err error) {
	c := cursor{rest: body}
	name, value = c.cstring(), c.cstring()
	return name, value, c.end("ParameterStatus")
}

// DecodeReadyForQuery returns TxIdle, TxOpen or TxFailed.
func DecodeReadyForQuery(body []byte) (status byte, err error) {
	if len(body) != 1 || body[0] != TxIdle && body[0] != TxOpen && body[0] != TxFailed {
		return 0, malformed("ReadyForQuery")
	}
	return body[0], nil
}

// DecodeCommandComplete returns a command tag, such as "INSERT 0 1".
func DecodeCommandComplete(body []byte) (tag []byte, err error) {
	c := cursor{rest: body}
	tag = c.cstring()
	return tag, c.end("CommandComplete")
}

// DecodeNotification returns a notification and the process that sent it.
func DecodeNotification(body []byte) (pid uint32, channel, payload []byte, err error) {
	c := cursor{rest: body}
	pid, channel, payload = c.uint32(), c.cstring(), c.cstring()
	return pid, channel, payload, c.end("NotificationResponse")
}

// DecodeParameterDescription appends each parameter's type to oids.
func DecodeParameterDescription(oids []uint32, body []byte) ([]uint32, error) {
	c := cursor{rest: body}
	count := c.uint16()
	// The server truncates a count above 65,535 and still sends every type.
	c.failed = c.failed || uint16(len(c.rest)/4) != count
	for range len(c.rest) / 4 {
		oids = append(oids, c.uint32())
	}
	return oids, c.end("ParameterDescription")
}

// A Field describes one column of a result.
type Field struct {
	Name     []byte // aliases the message
	Type     uint32
	Modifier int32
	Format   int16
}

// DecodeRowDescription appends a result's columns to fields.
func DecodeRowDescription(fields []Field, body []byte) ([]Field, error) {
	const smallestField = 1 + 4 + 2 + 4 + 2 + 4 + 2
	c := cursor{rest: body}
	for range c.bounded(uint32(c.uint16()), smallestField) {
		f := Field{Name: c.cstring()}
		c.take(4 + 2) // the table and its column's number
		f.Type = c.uint32()
		c.take(2) // the type's size
		f.Modifier, f.Format = int32(c.uint32()), int16(c.uint16())
		c.failed = c.failed || f.Format&^1 != 0
		fields = append(fields, f)
	}
	return fields, c.end("RowDescription")
}

// DecodeDataRow appends a row's values to values, with nil for NULL.
func DecodeDataRow(values [][]byte, body []byte) ([][]byte, error) {
	c := cursor{rest: body}
	for range c.bounded(uint32(c.uint16()), 4) {
		var value []byte
		if size := int32(c.uint32()); size != -1 {
			value = c.take(int(size))
		}
		values = append(values, value)
	}
	return values, c.end("DataRow")
}
