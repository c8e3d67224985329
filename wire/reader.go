package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrProtocol is wrapped by every error about bytes that break the protocol.
var ErrProtocol = errors.New("the server broke the protocol")

const (
	headerSize = 5
	restSize   = 4 << 10  // what a Reader holds between results
	streamSize = 64 << 10 // what it borrows while a result keeps filling that
	growth     = 8        // a buffer is at most this many times the bytes that have arrived
	spareSize  = 4 << 20  // the largest that is kept for another Reader, until the garbage collector takes it

	maxShortMessage = 1 << 20 // a message that carries no user data
)

var (
	streamBuffers = sync.Pool{New: func() any { return new([streamSize]byte) }}
	spareBuffers  sync.Pool // *[]byte
)

// A Reader splits a server's stream into messages. An error from the source
// loses nothing, so Next can be called again after a timeout.
type Reader struct {
	// Source is read for more bytes. It may be replaced between calls.
	Source io.Reader
	// Limit is the largest body accepted, MaxMessage at first. A larger one
	// gives a *TooLargeError and stays unread.
	Limit int

	buf        []byte
	start, end int // the unread part of buf
	rest       []byte
}

// A TooLargeError reports a well-formed message above a Reader's Limit.
type TooLargeError struct{ Size, Limit int }

// Error gives both sizes.
func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the server announced a message of %d bytes, above the limit of %d", e.Size, e.Limit)
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader {
	rest := make([]byte, restSize)
	return &Reader{Source: src, Limit: MaxMessage, buf: rest, rest: rest}
}

// Next returns the next message. The body aliases the Reader's buffer and is
// valid until the next call of Next or Shrink. A stream that ends gives
// io.ErrUnexpectedEOF, since a server never has the last word unasked.
func (r *Reader) Next() (kind byte, body []byte, err error) {
	for {
		need := headerSize
		if unread := r.buf[r.start:r.end]; len(unread) >= headerSize {
			kind = unread[0]
			size := int(int32(binary.BigEndian.Uint32(unread[1:]))) - 4
			if size < 0 || size > r.Limit || size > sizeLimits[kind] {
				return 0, nil, r.refuse(kind, size)
			}
			if need += size; len(unread) >= need {
				r.start += need
				return kind, unread[headerSize:need:need], nil
			}
		}
		if err := r.fill(need); err != nil {
			return 0, nil, err
		}
	}
}

// sizeLimits lets a wrong header be refused before its body is waited for.
var sizeLimits = func() (limits [256]int) {
	for kind := range limits {
		limits[kind] = -1
	}
	for _, kind := range []byte{BindComplete, CloseComplete, CopyDone, EmptyQueryResponse, NoData, ParseComplete} {
		limits[kind] = 0
	}
	limits[ReadyForQuery] = 1
	for _, kind := range []byte{Authentication, BackendKeyData, CommandComplete, CopyInResponse, CopyOutResponse,
		NegotiateProtocolVersion, NotificationResponse, ParameterDescription, ParameterStatus, RowDescription} {
		limits[kind] = maxShortMessage
	}
	for _, kind := range []byte{CopyData, DataRow, ErrorResponse, NoticeResponse} {
		limits[kind] = MaxMessage
	}
	return limits
}()

func (r *Reader) refuse(kind byte, size int) error {
	switch {
	case sizeLimits[kind] < 0:
		return fmt.Errorf("%w: unknown message %q", ErrProtocol, kind)
	case size < 0 || size > sizeLimits[kind]:
		return fmt.Errorf("%w: message %q has the impossible length %d", ErrProtocol, kind, size+4)
	}
	return &TooLargeError{Size: size, Limit: r.Limit}
}

// fill reads once, towards a message of need bytes.
func (r *Reader) fill(need int) error {
	unread := r.buf[r.start:r.end]
	switch {
	case r.end == len(r.buf) && len(r.buf) < streamSize:
		r.moveTo(streamBuffers.Get().(*[streamSize]byte)[:])
	case len(unread) == len(r.buf):
		// Only bytes that really arrived earn a larger buffer. Sizes count down
		// from the message's, which keeps the copying to a fraction of it.
		size := need + restSize
		for size > growth*len(unread) {
			size = (size + growth - 1) / growth
		}
		r.moveTo(largeBuffer(max(size, len(unread)+restSize)))
	case r.start > 0:
		r.start, r.end = 0, copy(r.buf, unread)
	}
	n, err := r.Source.Read(r.buf[r.end:])
	r.end += n
	switch {
	case n > 0:
		return nil
	case err == nil:
		return io.ErrNoProgress
	case err == io.EOF:
		return io.ErrUnexpectedEOF
	}
	return err
}

func largeBuffer(size int) []byte {
	if spare, ok := spareBuffers.Get().(*[]byte); ok && len(*spare) >= size {
		return *spare
	}
	return make([]byte, size)
}

func (r *Reader) moveTo(buf []byte) {
	old := r.buf
	r.buf, r.start, r.end = buf, 0, copy(buf, old[r.start:r.end])
	if len(old) == streamSize {
		streamBuffers.Put((*[streamSize]byte)(old))
	}
}

// Buffered returns the number of bytes read from the source but not returned.
func (r *Reader) Buffered() int { return r.end - r.start }

// Shrink gives back the memory that a large result needed.
func (r *Reader) Shrink() {
	if len(r.buf) == restSize || r.Buffered() >= restSize {
		return
	}
	old := r.buf
	r.moveTo(r.rest)
	if streamSize < len(old) && len(old) <= spareSize {
		spareBuffers.Put(new(old))
	}
}
