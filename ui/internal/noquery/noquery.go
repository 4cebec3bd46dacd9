// Package noquery keeps Bubble Tea from asking the terminal for its background
// colour at start-up, which costs five seconds where no answer comes.
//
// Go initialises packages in the order of their import paths once their own
// imports are done, so this runs before Bubble Tea's init, which then finds the
// answer set. It must import nothing but Lip Gloss.
package noquery

import "github.com/charmbracelet/lipgloss"

func init() { lipgloss.SetHasDarkBackground(true) }
