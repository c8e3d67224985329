package types

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
)

// maxCatalogTypes bounds what a Catalog keeps, and what one lookup may bring in.
const maxCatalogTypes = 10000

// A Catalog keeps the types that were looked up in one database. The zero value is
// ready, and it is safe for concurrent use.
type Catalog struct {
	mu    sync.RWMutex
	types map[uint32]*Type
}

// typeQuery gives a row for each attribute of a composite and one for any other
// type. Every name is qualified, so that search_path cannot change what it means.
const typeQuery = `select t.oid, t.typname, t.typtype, t.typdelim, i.proname,
 t.typsend::pg_catalog.oid, t.typreceive::pg_catalog.oid, t.typelem, t.typbasetype, r.rngsubtype, a.attname, a.atttypid
from pg_catalog.pg_type t
join pg_catalog.pg_proc i on i.oid operator(pg_catalog.=) t.typinput::pg_catalog.oid
left join pg_catalog.pg_range r on r.rngtypid operator(pg_catalog.=) t.oid
left join pg_catalog.pg_attribute a on a.attrelid operator(pg_catalog.=) t.typrelid
 and a.attnum operator(pg_catalog.>) 0 and not a.attisdropped
where t.oid operator(pg_catalog.=) any($1::pg_catalog.oid[])
order by a.attnum`

// The columns of typeQuery.
const (
	colOID = iota
	colName
	colType
	colDelim
	colInput
	colSend
	colReceive
	colElem
	colBase
	colSubtype
	colAttribute
	colAttributeType
	colCount
)

// multirangeQuery stands apart because its column is new in PostgreSQL 14.
const multirangeQuery = `select rngmultitypid, rngtypid from pg_catalog.pg_range
where rngmultitypid operator(pg_catalog.=) any($1::pg_catalog.oid[])`

var errCatalog = errors.New("pglean: the server's catalog gave a malformed description of a type")

// Resolve returns the type of each OID. For those it does not know it calls query,
// with no lock held, once for each level of types inside types. query runs sql with
// one text parameter and returns rows of text, with NULL as "".
func (c *Catalog) Resolve(oids []uint32, query func(sql, arg string) ([][]string, error)) ([]*Type, error) {
	types := make([]*Type, len(oids))
	for i, oid := range oids {
		types[i] = c.known(oid)
	}
	if !slices.Contains(types, nil) {
		return types, nil
	}
	l := lookup{catalog: c, query: query, entries: map[uint32]*catalogEntry{}}
	if err := l.fetchAll(oids); err != nil {
		return nil, err
	}
	for i, oid := range oids {
		var err error
		if types[i], err = l.build(oid, 0); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.types == nil || len(c.types)+len(l.entries) > maxCatalogTypes {
		c.types = map[uint32]*Type{}
	}
	for oid, e := range l.entries {
		// A type that was not found may yet be committed.
		if e.row != nil && e.built != nil {
			c.types[oid] = e.built
		}
	}
	return types, nil
}

func (c *Catalog) known(oid uint32) *Type {
	if t := Builtin(oid); t != nil {
		return t
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.types[oid]
}

// A lookup is the state of one call to Resolve.
type lookup struct {
	catalog *Catalog
	query   func(sql, arg string) ([][]string, error)
	entries map[uint32]*catalogEntry
}

type catalogEntry struct {
	row   []string // nil if the type was known already, or was not found
	parts []uint32 // the types inside it
	names []string // of a composite's parts
	built *Type
}

func parseOID(text string) uint32 {
	oid, _ := strconv.ParseUint(text, 10, 32)
	return uint32(oid)
}

func (l *lookup) ask(sql string, oids []uint32, width int) ([][]string, error) {
	arg := []byte{'{'}
	for _, oid := range oids {
		arg = append(strconv.AppendUint(arg, uint64(oid), 10), ',')
	}
	arg[len(arg)-1] = '}'
	rows, err := l.query(sql, string(arg))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if len(row) != width {
			return nil, errCatalog
		}
		if _, asked := slices.BinarySearch(oids, parseOID(row[0])); !asked {
			return nil, errCatalog
		}
	}
	return rows, nil
}

func (l *lookup) fetchAll(oids []uint32) error {
	for depth := 0; ; depth++ {
		missing := map[uint32]bool{}
		for _, oid := range oids {
			if l.entries[oid] == nil {
				l.entries[oid] = &catalogEntry{built: l.catalog.known(oid)}
				missing[oid] = true
			}
		}
		maps.DeleteFunc(missing, func(oid uint32, _ bool) bool { return l.entries[oid].built != nil })
		if len(missing) == 0 {
			return nil
		}
		if depth > maxNesting || len(l.entries) > maxCatalogTypes {
			return errTypeLimits
		}
		level := slices.Sorted(maps.Keys(missing))
		if err := l.fetch(level); err != nil {
			return err
		}
		oids = nil
		for _, oid := range level {
			oids = append(oids, l.entries[oid].parts...)
		}
	}
}

var errTypeLimits = fmt.Errorf("pglean: a type is nested more than %d deep or is made of more than %d types; cast it to text", maxNesting, maxCatalogTypes)

// fetch describes the sorted oids.
func (l *lookup) fetch(oids []uint32) error {
	rows, err := l.ask(typeQuery, oids, colCount)
	if err != nil {
		return err
	}
	var multiranges []uint32
	for _, row := range rows {
		oid := parseOID(row[colOID])
		e := l.entries[oid]
		e.row = row
		switch {
		case row[colType] == "d":
			e.parts = []uint32{parseOID(row[colBase])}
		case row[colType] == "r":
			e.parts = []uint32{parseOID(row[colSubtype])}
		case row[colType] == "m":
			multiranges = append(multiranges, oid)
		case row[colInput] == "array_in":
			e.parts = []uint32{parseOID(row[colElem])}
		case row[colAttributeType] != "":
			e.parts, e.names = append(e.parts, parseOID(row[colAttributeType])), append(e.names, row[colAttribute])
		}
	}
	if multiranges == nil {
		return nil
	}
	slices.Sort(multiranges)
	rows, err = l.ask(multirangeQuery, multiranges, 2)
	for _, row := range rows {
		l.entries[parseOID(row[0])].parts = []uint32{parseOID(row[1])}
	}
	return err
}

func (l *lookup) build(oid uint32, depth int) (*Type, error) {
	e := l.entries[oid]
	switch {
	case e.built != nil:
		return e.built, nil
	case e.row == nil:
		t := Opaque(oid)
		t.textOnly = true
		return t, nil
	case depth > maxNesting:
		return nil, errTypeLimits
	}
	t := newType(oid, e.row[colName], kindOther, nil)
	parts := make([]*Type, len(e.parts))
	textOnly, height := e.row[colSend] == "0" || e.row[colReceive] == "0", 0
	for i, part := range e.parts {
		var err error
		if parts[i], err = l.build(part, depth+1); err != nil {
			return nil, err
		}
		textOnly, height = textOnly || parts[i].textOnly, max(height, parts[i].height+1)
	}
	if height > maxNesting {
		return nil, errTypeLimits
	}
	if err := e.describe(t, parts); err != nil {
		return nil, err
	}
	t.textOnly, t.height, t.delim = textOnly, height, e.row[colDelim][0]
	e.built = t
	return t, nil
}

// describe sets t's kind and the types inside it.
func (e *catalogEntry) describe(t *Type, parts []*Type) error {
	class, input := e.row[colType], e.row[colInput]
	switch one := len(parts) == 1; {
	case len(e.row[colDelim]) != 1:
		return errCatalog
	case class == "c" && len(parts) == len(e.names):
		t.kind = kindComposite
		for i, part := range parts {
			t.fields = append(t.fields, Column{Name: e.names[i], Type: part})
		}
	case class == "d" && one:
		t.shape = parts[0].shape
	case class == "r" && one:
		t.kind, t.elem = kindRange, parts[0]
	case class == "m" && one && parts[0].kind == kindRange:
		t.kind, t.elem = kindMultirange, parts[0]
	case input == "array_in" && one:
		t.kind, t.elem = kindArray, parts[0]
	case class == "e":
		t.kind = kindEnum
	case input == "hstore_in":
		t.kind = kindHstore
	case input == "citextin":
		t.kind = kindText
	}
	return nil
}
