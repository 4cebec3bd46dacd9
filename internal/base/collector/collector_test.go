package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	KeepHeapSmall()
	for _, tested := range []struct{ megabytes, wantPercent uint64 }{{0, maxPercent}, {1000, minPercent}, {0, maxPercent}} {
		held := make([]byte, tested.megabytes<<20) // never written, so it takes no memory
		for collections := 0; currentPercent() != tested.wantPercent; collections++ {
			if collections == 1000 {
				t.Fatalf("with %d MB the pace is %d%%, want %d%%", tested.megabytes, currentPercent(), tested.wantPercent)
			}
			runtime.GC()
		}
		runtime.KeepAlive(held)
	}
}

func currentPercent() uint64 {
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(percent)
	return percent[0].Value.Uint64()
}
