package record

// A Label is what a dataset or an operator says that a Record was.
type Label uint8

// Label numbers are stored on disk: add to the end.
const (
	Unlabelled Label = iota
	Normal
	Attack
)

// A Window is a contiguous stretch of traffic, in the order it was judged.
// States depend on history, so experience is kept and learned in Windows.
type Window struct {
	Records []Record
	Labels  []Label // one for each Record
}

// Append adds a copy of r.
func (w *Window) Append(r *Record, label Label) {
	w.Records = append(w.Records, r.Clone())
	w.Labels = append(w.Labels, label)
}

// Slice returns the Records from index from up to index to, sharing memory with w.
func (w Window) Slice(from, to int) Window {
	return Window{Records: w.Records[from:to:to], Labels: w.Labels[from:to:to]}
}
