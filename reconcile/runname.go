package reconcile

import (
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

// The last part of a run's name counts up from a random number. So the runs that
// one process starts in a second never share a name, and those of two processes hardly ever.
var (
	firstRunNumber = rand.Uint32()
	runsNamed      atomic.Uint32
)

// newRunName gives one like "20260304-102800-k3xq".
func newRunName(started time.Time) string {
	const (
		letters    = 4
		unusedBits = 32 - 5*letters
	)
	number := firstRunNumber + runsNamed.Add(1)
	encoded := base32.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, number<<unusedBits))
	return started.Format("20060102-150405-") + strings.ToLower(encoded[:letters])
}
