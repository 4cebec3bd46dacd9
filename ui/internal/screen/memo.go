package screen

// Memo remembers the inputs from which a view last built its rows, so that it rebuilds them only after a change.
type Memo[T comparable] struct {
	inputs T
	isSet  bool
}

// Is reports whether these inputs are the remembered ones. It is false before the first Set.
func (m *Memo[T]) Is(inputs T) bool { return m.isSet && m.inputs == inputs }

// Set remembers the inputs.
func (m *Memo[T]) Set(inputs T) {
	m.inputs = inputs
	m.isSet = true
}

// Inputs are what most views build their rows from.
type Inputs[T comparable] struct {
	// Data identifies what the rows show: a pointer to a snapshot, or a version number.
	Data   T
	Filter string
}

// RowMemo is the Memo of a view whose rows depend on its data and its filter alone.
type RowMemo[T comparable] = Memo[Inputs[T]]
