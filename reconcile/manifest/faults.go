package manifest

import (
	"errors"
	"slices"
)

// maxFaults is how many errors are reported. More would only bury the first.
const maxFaults = 100

// faultList collects errors, so that all can be reported at once.
type faultList struct {
	all []error
	// stop is set once there is no point in reading on.
	stop bool
}

// add records the errors that are not nil, up to maxFaults in all.
func (f *faultList) add(faults ...error) {
	for _, fault := range faults {
		switch {
		case fault == nil || len(f.all) > maxFaults:
		case len(f.all) == maxFaults:
			f.all = append(f.all, errors.New("more errors follow; mend these first"))
			f.stop = true
		default:
			f.all = append(f.all, fault)
		}
	}
}

// addList records the errors of another list, which has kept to the limit by itself.
func (f *faultList) addList(other faultList) { f.all = append(f.all, other.all...) }

func (f *faultList) count() int { return len(f.all) }

// join returns the errors and those in more as one, or nil if there are none.
func (f *faultList) join(more ...error) error { return errors.Join(slices.Concat(f.all, more)...) }
