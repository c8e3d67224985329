package conn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// maxRedecoded bounds the rows held while a changed type is looked up.
const maxRedecoded = 64 << 20

// heldRows is DataRow bodies, each after its length.
type heldRows []byte

func (h heldRows) add(body []byte) heldRows {
	return append(binary.BigEndian.AppendUint32(h, uint32(len(body))), body...)
}

func (h heldRows) replay(rows Receiver) error {
	for len(h) > 0 {
		end := 4 + binary.BigEndian.Uint32(h)
		if err := rows.Row(h[4:end:end]); err != nil {
			return err
		}
		h = h[end:]
	}
	return nil
}

// A staleResult is rows of a type that changed unannounced. Their statement has
// run and must not run again, so they wait while the type is looked up.
type staleResult struct {
	receiver Receiver
	fields   []wire.Field
	rows     heldRows
}

// replan reports whether rows can take the changed columns with no look-up.
func (s *Session) replan(rows Receiver, changed []wire.Field) bool {
	columns, complete := s.resolveNow(changed)
	_, err := rows.Plan(columns)
	return err == nil && complete
}

// redecode reads the rest of a lone statement's answer and delivers it.
func (s *Session) redecode(req *Request, fields []wire.Field, first []byte) error {
	result, err := s.holdStale(req, fields, first, maxRedecoded)
	if err != nil {
		return err
	}
	s.pipe.ours.all = req.trailer
	if err := s.finish(nil); err != nil {
		return err
	}
	return s.deliverStale(result)
}

// holdStale reads the rest of req's rows, up to limit bytes. fields is nil if
// the columns are as described; first is a row already read.
func (s *Session) holdStale(req *Request, fields []wire.Field, first []byte, limit int) (result staleResult, err error) {
	s.connector.schemaChanged()
	s.try.spent = true
	if fields == nil {
		formats, err := req.Rows.Plan(req.statement.columns)
		if err != nil {
			return result, err
		}
		for i, column := range req.statement.columns.List {
			fields = append(fields, wire.Field{Name: []byte(column.Name), Type: column.Type.OID, Modifier: column.Modifier, Format: formats[i%len(formats)]})
		}
	}
	result = staleResult{receiver: req.Rows, fields: fields}
	for body := first; ; {
		if body != nil {
			result.rows = result.rows.add(body)
		}
		if len(result.rows) > limit {
			return result, fmt.Errorf("pglean: a type in the result changed, and the statement ran but its rows are too many to hold for a second look (%d bytes)", maxRedecoded)
		}
		if body, err = s.nextRow(); body == nil {
			return result, err
		}
	}
}

// deliverStale needs the exchange to be over.
func (s *Session) deliverStale(result staleResult) error {
	_, columns, _, err := s.resolve(false, nil, result.fields, true)
	if err == nil {
		_, err = result.receiver.Plan(columns)
	}
	if err == nil {
		err = result.rows.replay(result.receiver)
	}
	return hideStale(err)
}

// hideStale keeps types.ErrStale from reaching a row callback's caller, where
// it would pass for the outer statement's.
func hideStale(err error) error {
	if errors.Is(err, types.ErrStale) {
		return errors.New(err.Error())
	}
	return err
}
