package logview

import (
	"slices"

	"fleetdeck/internal/app/logs"
)

// window is the part of the lines that is on screen. It touches only the lines that it shows or scrolls over.
type window struct {
	layout *layout
	lines  []*logs.Line
	height int

	// isPaused is false while the window sticks to the end.
	isPaused bool
	// top and topPart are the first row during a pause. A line keeps its place while others come and go.
	top     *logs.Line
	topPart int
}

// position is one of the parts into which a line is wrapped.
type position struct{ index, part int }

func (p position) isBefore(other position) bool {
	return p.index < other.index || p.index == other.index && p.part < other.part
}

// row is what one line of the screen shows.
type row struct {
	position
	line *logs.Line
}

func (w *window) follow() {
	w.isPaused = false
	w.top = nil
}

func (w *window) pause() {
	w.setTop(w.firstRow())
	w.isPaused = true
}

func (w *window) showStart() { w.setTop(position{}) }

func (w *window) scroll(rows int) { w.setTop(w.moved(w.firstRow(), rows)) }

// reveal puts a part of a line a third of the way down, unless it is on screen.
func (w *window) reveal(line *logs.Line, part int) {
	index, _ := slices.BinarySearchFunc(w.lines, line, logs.Compare)
	wanted := position{index: index, part: part}
	if !slices.ContainsFunc(w.rows(), func(shown row) bool { return shown.position == wanted }) {
		w.setTop(w.moved(wanted, -w.height/3))
	}
}

func (w *window) showsStart() bool { return w.firstRow() == position{} }

func (w *window) showsEnd() bool { return w.firstRow() == w.lastTop() }

func (w *window) setTop(top position) {
	if top.index < len(w.lines) {
		w.top = w.lines[top.index]
		w.topPart = top.part
	}
}

func (w *window) firstRow() position {
	last := w.lastTop()
	if !w.isPaused || w.top == nil {
		return last
	}
	var top position
	var found bool
	top.index, found = slices.BinarySearchFunc(w.lines, w.top, logs.Compare)
	if found {
		top.part = min(w.topPart, w.layout.rowCount(w.top)-1)
	}
	if last.isBefore(top) {
		return last
	}
	return top
}

// lastTop is the first row when the end of the last line is at the bottom.
func (w *window) lastTop() position { return w.moved(position{index: len(w.lines)}, -w.height) }

// moved returns the position that is some rows below another, or above it. It stops at either end of the lines.
func (w *window) moved(from position, rows int) position {
	to := position{index: from.index, part: from.part + rows}
	for to.part < 0 && to.index > 0 {
		to.index--
		to.part += w.layout.rowCount(w.lines[to.index])
	}
	for to.index < len(w.lines)-1 && to.part >= w.layout.rowCount(w.lines[to.index]) {
		to.part -= w.layout.rowCount(w.lines[to.index])
		to.index++
	}
	to.part = max(to.part, 0)
	return to
}

func (w *window) rows() []row {
	var rows []row
	for at := w.firstRow(); at.index < len(w.lines) && len(rows) < w.height; {
		line := w.lines[at.index]
		rows = append(rows, row{position: at, line: line})
		at.part++
		if at.part >= w.layout.rowCount(line) {
			at = position{index: at.index + 1}
		}
	}
	return rows
}
