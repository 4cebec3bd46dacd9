package gobuild

import (
	"os"
	"path/filepath"
	"strings"
)

// packageCost is the effort that any package takes to compile, as a number of bytes of source.
const packageCost = 30_000

// plan has the packages that a build has yet to compile. Their sizes differ so much that a count gives a poor estimate.
type plan struct {
	// costs are by import path. A cost is the size of the package's source, plus packageCost.
	costs               map[string]int64
	totalCost, doneCost int64

	// Where the script of the dry run is: in which package's part, and in which working folder.
	importPath, folder string
	previousLine       string
	hasScriptBegun     bool
}

func newPlan() *plan { return &plan{costs: map[string]int64{}} }

// readDryRun takes a line of `go build -n`, and reports whether it belongs to the shell script that this prints.
// The part of each package begins with the lines "#", "# IMPORTPATH" and "#", and has a call of the compiler.
func (p *plan) readDryRun(line string) bool {
	switch {
	case p.previousLine == "#" && strings.HasPrefix(line, "# "):
		p.importPath = strings.TrimPrefix(line, "# ")
		p.addCost(packageCost)
	case strings.HasPrefix(line, "cd "):
		p.folder = strings.TrimPrefix(line, "cd ")
	case strings.HasPrefix(line, "mkdir "):
		p.hasScriptBegun = true
	case strings.Contains(line, " -pack "):
		p.addSources(strings.Fields(line))
	}
	p.previousLine = line
	return p.hasScriptBegun
}

// addSources counts the Go files among the arguments of the compiler. One that is not found only blurs the estimate.
func (p *plan) addSources(args []string) {
	for _, path := range args {
		if filepath.Ext(path) != ".go" {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.folder, path)
		}
		if info, err := os.Stat(path); err == nil {
			p.addCost(info.Size())
		}
	}
}

func (p *plan) addCost(cost int64) {
	p.costs[p.importPath] += cost
	p.totalCost += cost
}

// take counts a package as done, and reports whether the plan had it.
func (p *plan) take(importPath string) bool {
	cost, isPending := p.costs[importPath]
	p.doneCost += cost
	delete(p.costs, importPath)
	return isPending
}

func (p *plan) shareDone() float64 { return float64(p.doneCost) / float64(max(1, p.totalCost)) }
