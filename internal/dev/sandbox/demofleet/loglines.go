package demofleet

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const stopLine = "INFO  received SIGTERM, shutting down"

// After its startLines, a container logs either readyLines or crashLines.
var (
	readyLines = []string{"INFO  the cache is empty, filling it", "INFO  listening on :8080"}
	crashLines = []string{
		"ERROR cache.db: page 212 has a wrong checksum",
		"FATAL the cache is corrupt, and lasts as long as this pod",
	}
)

func startLines(container corev1.Container) []string {
	version := container.Image[strings.LastIndex(container.Image, ":")+1:]
	return []string{
		"INFO  starting " + container.Name + " " + version,
		"INFO  opening /dev/shm/cache.db",
	}
}

// workLine makes up a line of a container that is at work.
func workLine(container string) string {
	millis := 2 + rand.N(60)
	switch {
	case container == "operator":
		return fmt.Sprintf("INFO  reconciled all shards in %dms", millis)
	case rand.N(25) == 0:
		return fmt.Sprintf("WARN  the database took %dms to answer", 900+10*millis)
	case container == "checkout":
		return fmt.Sprintf("INFO  POST /orders/%d 201 %dms", 10000+rand.N(90000), millis)
	}
	return fmt.Sprintf("INFO  GET /products/%d 200 %dms", 1+rand.N(400), millis)
}
