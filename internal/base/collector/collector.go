// Package collector paces the garbage collector for a process that stays open all day, where memory counts for more than
// the collector's time.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The heap may grow by usualPercent between two collections, but by no less or more than these bytes.
	usualPercent = 15
	minHeadroom  = 16 << 20
	maxHeadroom  = 80 << 20
	// These bounds come first. Without them a small heap would be mostly garbage, and a huge one always being collected.
	minPercent = 10
	maxPercent = 60
)

// KeepHeapSmall sets the pace now and after each collection, for the rest of the process. It does nothing if GOGC is set.
func KeepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		setPace()
	}
}

func setPace() {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(inUse)
	debug.SetGCPercent(percentFor(inUse[0].Value.Uint64()))
	// The next collection finds this unreachable. A smaller object could share its memory with one that lives on.
	runtime.AddCleanup(new([32]byte), func(struct{}) { setPace() }, struct{}{})
}

func percentFor(liveBytes uint64) int {
	headroom := min(max(liveBytes*usualPercent/100, minHeadroom), maxHeadroom)
	return int(min(max(100*headroom/max(liveBytes, 1), minPercent), maxPercent))
}
