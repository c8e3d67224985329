package sqldriver

import (
	"encoding/binary"
	"slices"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/types"
)

const (
	maxBuffered = conn.MaxGroupedBytes
	// maxSpare is the largest buffer that an idle connection keeps.
	maxSpare = 8 << 10
)

// A buffer is the Receiver of a shared read.
type buffer struct {
	columns []types.Column
	formats []types.Format
	data    []byte // DataRow bodies, each after its length
	read    int
	// unfit says that the rows were too many, or that the columns changed while
	// the statement ran, which leaves their formats in doubt.
	unfit bool
}

func (b *buffer) clear() {
	if cap(b.data) > maxSpare {
		b.data = nil
	}
	*b = buffer{formats: b.formats[:0], data: b.data[:0]}
}

func (b *buffer) Plan(columns *types.Columns) ([]types.Format, error) {
	if b.columns != nil && !slices.EqualFunc(b.columns, columns.List, func(was, is types.Column) bool { return was.Type.OID == is.Type.OID }) {
		b.unfit = true
	}
	b.columns, b.formats = columns.List, b.formats[:0]
	for i := range b.columns {
		b.formats = append(b.formats, types.DriverFormat(b.columns[i].Type))
	}
	return b.formats, nil
}

// Row does not fail when the buffer is full, so that the pool learns the read's size.
func (b *buffer) Row(body []byte) error {
	if b.unfit = b.unfit || len(b.data)+len(body) > maxBuffered; !b.unfit {
		b.data = append(binary.BigEndian.AppendUint32(b.data, uint32(len(body))), body...)
	}
	return nil
}

func (b *buffer) End() error    { return nil }
func (b *buffer) Streams() bool { return false }
func (b *buffer) Reset()        { b.data = b.data[:0] }

// next returns the next row's body, or nil after the last.
func (b *buffer) next() []byte {
	rest := b.data[b.read:]
	if len(rest) == 0 {
		return nil
	}
	end := 4 + int(binary.BigEndian.Uint32(rest))
	b.read += end
	return rest[4:end:end]
}
