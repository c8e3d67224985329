package structs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A candidate is a field that answers to some name. The lowest rank wins.
type candidate struct {
	field *Field
	rank  int
}

// Within each of these ranks a shallower field wins, as it does in Go.
const (
	rankOwn      = iota * 2 * maxDepth // "id" for ID, embedded or not
	rankPrefixed                       // "author.id" or "author_id" for Author.ID
	rankBare                           // "id" for Author.ID
	rankWhole                          // "user" for an embedded User, which a composite or JSON can fill
)

func (l *Layout) addNames(f *Field) {
	if f.hidden {
		return
	}
	add := func(name string, rank int) {
		key := string(appendFolded(nil, name))
		if !slices.ContainsFunc(l.byName[key], func(c candidate) bool { return c.field == f }) {
			l.byName[key] = append(l.byName[key], candidate{f, rank})
		}
	}
	if f.embedded && f.inner != nil {
		add(f.prefix+f.name, rankWhole+f.depth)
		return
	}
	if f.prefix == "" {
		add(f.name, rankOwn+f.depth)
	}
	for _, name := range []string{f.prefix + f.name, f.fullName()} {
		add(name, rankPrefixed+f.depth)
		add(strings.ReplaceAll(name, ".", ""), rankPrefixed+f.depth)
	}
	// Among nested structs depth says nothing of which was meant.
	if !f.insideOptional() {
		add(f.name, rankBare)
	}
}

// fullName has a part for every enclosing field, embedded ones too.
func (f *Field) fullName() string {
	if f.depth == 1 {
		return f.name
	}
	return f.parent.fullName() + "." + f.name
}

func (f *Field) insideOptional() bool {
	return f.parent != nil && (f.parent.optional || f.parent.insideOptional())
}

// appendFolded appends name in lower case and without underscores.
func appendFolded(dst []byte, name string) []byte {
	for _, r := range name {
		if r != '_' {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// Find returns the field for a column, or nil if there is none. It is an error
// if two fields fit equally well.
func (l *Layout) Find(column string) (*Field, error) {
	var buf [64]byte
	var best, tie candidate
	for _, c := range l.byName[string(appendFolded(buf[:0], column))] {
		if c.rank *= 2; c.field.tag != column {
			c.rank++
		}
		switch {
		case best.field == nil || c.rank < best.rank:
			best, tie = c, candidate{}
		case c.rank == best.rank:
			tie = c
		}
	}
	if tie.field != nil {
		return nil, fmt.Errorf("column %q fits both %s and %s of %v; name it after its struct, as in %q, or add a db tag",
			column, best.field.Path, tie.field.Path, l.typ, strings.ToLower(tie.field.fullName()))
	}
	return best.field, nil
}

// Match returns the field of each column. Every column needs a field of its own.
func (l *Layout) Match(columns []string) ([]*Field, error) {
	fields := make([]*Field, len(columns))
	for i, column := range columns {
		f, err := l.Find(column)
		if err != nil {
			return nil, err
		}
		if f == nil {
			return nil, fmt.Errorf("column %q has no field in %v; add an exported field or a db tag, or leave the column out", column, l.typ)
		}
		fields[i] = f
	}
	return fields, l.CheckDistinct(fields, columns)
}

// CheckDistinct reports an error if two columns would fill the same memory.
func (l *Layout) CheckDistinct(fields []*Field, columns []string) error {
	owner := make([]int32, len(l.fields)) // a column's index, plus one
	for i, f := range fields {
		if owner[f.index] == 0 {
			owner[f.index] = int32(i + 1)
		}
	}
	for i, f := range fields {
		for g := f; g.index >= 0; g = g.parent {
			if j := int(owner[g.index]) - 1; j >= 0 && j != i {
				return fmt.Errorf("columns %q and %q both fit field %s of %v; rename one with AS, or leave it out",
					columns[j], columns[i], g.Path, l.typ)
			}
		}
	}
	return nil
}

// CheckComplete reports an error if a field needs a column and is not among
// fields. The error lists columns as the ones there are.
func (l *Layout) CheckComplete(fields []*Field, columns []string) error {
	const (
		partly  = 1 // some field inside it has a column
		settled = 2 // nothing inside it needs a column of its own
	)
	state := make([]uint8, len(l.fields))
	for _, f := range fields {
		state[f.index] = settled
		for g := f.parent; g.index >= 0; g = g.parent {
			state[g.index] = max(state[g.index], partly)
		}
	}
	for i, f := range l.fields {
		switch {
		case f.parent.index >= 0 && state[f.parent.index] == settled:
			state[i] = settled
		case state[i] != 0:
		case f.optional || f.hidden && f.inner == nil || l.shadowed(f):
			state[i] = settled
		case !f.embedded || f.inner == nil:
			return fmt.Errorf(`field %s of %v has no column among %s; add the column, or tag the field db:"-" or db:",optional"`,
				f.Path, l.typ, cmp.Or(quoteList(columns), "none"))
		}
	}
	return nil
}

// shadowed reports whether f is embedded and a shallower field has its name.
func (l *Layout) shadowed(f *Field) bool {
	if f.depth == 1 || f.hidden {
		return false
	}
	key := string(appendFolded(nil, f.prefix+f.name))
	return slices.ContainsFunc(l.byName[key], func(c candidate) bool {
		return c.rank < rankWhole && c.field.depth < f.depth && string(appendFolded(nil, c.field.prefix+c.field.name)) == key
	})
}

func quoteList(names []string) string {
	const most = 20
	list := strings.Trim(fmt.Sprintf("%q", names[:min(len(names), most)]), "[]")
	if len(names) > most {
		list += " and more"
	}
	return list
}
