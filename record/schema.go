package record

// A Schema says how the rows of a table became Records, so that another file
// can be read in the same way.
type Schema struct {
	// Time is the name of the column of times, if one was read.
	Time    string `json:",omitempty"`
	Columns []Column
	// Series is set if each row follows from the one before, as a process's
	// do. An empty cell then repeats the value above it.
	Series bool `json:",omitempty"`
}

// A Column is one of a row's values.
type Column struct {
	Name string
	// Text is set if the value is an index into Categories.
	Text       bool     `json:",omitempty"`
	Categories []string `json:",omitempty"`
}

// IsRow reports whether r is a row of a table: a reading that nobody asked for.
func (r *Record) IsRow() bool { return r.Op.Protocol == Tabular }
