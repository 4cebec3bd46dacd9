package helm

import (
	"io"
	"log"
	"regexp"
	"sync"
)

// valuesWarning matches what Helm prints to the standard logger while it merges values. Some of that quotes a value.
var valuesWarning = regexp.MustCompile(
	`warning: (skipping globals|skipped value|cannot overwrite table|destination for)|cannot merge map onto|is table\. Skipping`)

// logFilter drops those warnings, and passes on all else.
type logFilter struct{ next io.Writer }

func (f logFilter) Write(line []byte) (int, error) {
	if valuesWarning.Match(line) {
		return len(line), nil
	}
	return f.next.Write(line)
}

var logMutex sync.Mutex

// keepValuesOutOfLog puts a logFilter before the standard logger's output, since Helm takes no logger for these warnings.
func keepValuesOutOfLog() {
	logMutex.Lock()
	defer logMutex.Unlock()
	if _, isFiltered := log.Writer().(logFilter); !isFiltered {
		log.SetOutput(logFilter{next: log.Writer()})
	}
}
