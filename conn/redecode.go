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

// redecode handles rows of a type that changed unannounced. The statement has
// run and must not run again, so its rows wait while the type is looked up.
// fields is nil if the columns are as described; first is a row already read.
func (s *Session) redecode(req *Request, fields []wire.Field, first []byte) error {
	s.connector.schemaChanged()
	s.try.spent = true
	if fields == nil {
		formats, err := req.Rows.Plan(req.statement.columns)
		if err != nil {
			return err
		}
		for i, column := range req.statement.columns.List {
			fields = append(fields, wire.Field{Name: []byte(column.Name), Type: column.Type.OID, Modifier: column.Modifier, Format: formats[i%len(formats)]})
		}
	}
	var held heldRows
	for body := first; ; {
		if body != nil {
			held = held.add(body)
		}
		if len(held) > maxRedecoded {
			return fmt.Errorf("pglean: a type in the result changed, and the statement ran but its rows are too many to hold for a second look (%d bytes)", maxRedecoded)
		}
		var err error
		if body, err = s.nextRow(); err != nil {
			return err
		} else if body == nil {
			break
		}
	}
	s.pipe.ours.all = req.trailer
	if err := s.finish(nil); err != nil {
		return err
	}
	_, columns, _, err := s.resolve(false, nil, fields, true)
	if err == nil {
		_, err = req.Rows.Plan(columns)
	}
	if err == nil {
		err = held.replay(req.Rows)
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
