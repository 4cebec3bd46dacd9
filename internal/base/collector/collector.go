// Package collector paces the garbage collector. Its default lets the heap double, which saves less time than it costs memory.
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

// commandPercent is by how much the heap of a command may grow between two collections.
const commandPercent = 70

// PaceForCommand sets the pace of a process that soon ends. It does nothing if GOGC is set.
func PaceForCommand() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(commandPercent)
	}
}

// KeepHeapSmall is for a process that stays open all day. It sets the pace now, and again after each collection.
// It does nothing if GOGC is set.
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
