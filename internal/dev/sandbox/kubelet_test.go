package sandbox_test

import (
	"net/url"
	"testing"
	"time"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/kube"
)

func TestAnAPIServerServesTheLogsOfAStandInKubelet(t *testing.T) {
	t.Parallel()
	for _, c := range []Cluster{Get(t, "eu"), Get(t, "eu").Partition("part")} {
		space := NewSpace(c)
		node := c.Node()
		container := node.Run(space, "web", "web-1", "app")
		start := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		container.PrintAt(start, "before")
		container.Restart()
		container.PrintAt(start.Add(900*time.Millisecond), "one")
		container.PrintAt(start.Add(1100*time.Millisecond), "two", "three")
		node.Report(space, "web-1")
		c.Expect(space.Core("pods", "web-1"), "status.containerStatuses[name=app].restartCount", "1")

		for query, want := range map[string]string{
			"":                                   "one\ntwo\nthree\n",
			"previous=true&follow=true":          "before\n",
			"tailLines=1&timestamps=true":        "2026-01-02T03:04:06.100000000Z three\n",
			"sinceTime=2026-01-02T03:04:06.500Z": "two\nthree\n",
			"sinceSeconds=5":                     "",
			"limitBytes=6&follow=true":           "one\ntw",
		} {
			values, err := url.ParseQuery(query)
			Check(t, err)
			response, err := c.Client.Do(t.Context(), kube.Request{Path: space.Core("pods", "web-1") + "/log", Query: values})
			Check(t, err)
			if got := string(response.Body); got != want {
				t.Errorf("%s, with %q: got %q, want %q", c.Name, query, got, want)
			}
		}
		node.AwaitStreams(0)
	}
}
