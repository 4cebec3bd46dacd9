// Package faultlist collects the errors of an input, so that the first ones and a count of the rest can be reported at once.
package faultlist

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// maxKept is how many errors are reported. More would only bury the first.
	maxKept = 100
	// maxCounted is the number of errors at which it is no longer worth looking for more.
	maxCounted = 100_000
)

// List collects errors. Its zero value is an empty list.
type List struct {
	kept    []error
	omitted int
	stopped bool
}

// Add records the errors that are not nil.
func (l *List) Add(faults ...error) {
	for _, fault := range faults {
		switch {
		case fault == nil:
		case len(l.kept) < maxKept:
			l.kept = append(l.kept, fault)
		default:
			l.omitted++
		}
	}
}

// AddFatal records an error after which there is no point in reading on. It is reported however many came before.
func (l *List) AddFatal(fault error) {
	l.kept = append(l.kept, fault)
	l.stopped = true
}

// AddList records the errors of another list, each as reword returns it.
func (l *List) AddList(other *List, reword func(error) error) {
	for i, fault := range other.kept {
		if isFatal := other.stopped && i == len(other.kept)-1; isFatal {
			l.AddFatal(reword(fault))
		} else {
			l.Add(reword(fault))
		}
	}
	l.omitted += other.omitted
}

// Count returns the number of errors so far.
func (l *List) Count() int { return len(l.kept) + l.omitted }

// Stopped reports whether the caller should stop looking for errors.
func (l *List) Stopped() bool { return l.stopped || l.Count() >= maxCounted }

// Join returns the errors and those in more as one, or nil if there are none.
func (l *List) Join(more ...error) error {
	var count error
	switch {
	case l.omitted > 0 && l.Stopped():
		count = fmt.Errorf("at least %d more errors follow; mend these first", l.omitted)
	case l.omitted > 0:
		count = fmt.Errorf("%d more errors follow; mend these first", l.omitted)
	}
	return errors.Join(slices.Concat(l.kept, []error{count}, more)...)
}
