package meter_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fleetdeck/internal/dev/sandbox/meter"
	. "fleetdeck/internal/dev/testbed"
)

func TestALogGetsFewLinesWithTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		m := meter.Start(&log, "Compiling")
		for second := range 50 {
			m.Update("busy", float64(second)/120)
			time.Sleep(time.Second)
		}
		m.End(errors.New("interrupted"))
		Check(t, Equal(&log, `Compiling: busy
Compiling: busy, about 2 min left
Compiling: busy, about 90 s left
Compiling: busy, about 75 s left
Compiling: stopped after 50s
`))
	})
}
