package tty

import (
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// Sizes in pixels.
const (
	cellWidth  = 8.4
	cellHeight = 18
	baseline   = 14
	margin     = 12
)

const (
	darkBackground  = "#1b1d23"
	darkForeground  = "#d3d0c8"
	lightBackground = "#ffffff"
	lightForeground = "#24292f"
)

// basicColours are the eight ANSI colours of a dark terminal.
var basicColours = []string{darkBackground, "#f2777a", "#99cc99", "#ffcc66", "#6699cc", "#cc99cc", "#66cccc", darkForeground}

// Picture draws a screen, given with its escape codes, as SVG on a dark or a light background.
func Picture(painted string, width, height int, light bool) string {
	emulator := vt.NewEmulator(width, height)
	_, _ = emulator.WriteString(strings.ReplaceAll(painted, "\n", "\r\n")) // it writes to memory
	image := svgImage{foreground: darkForeground, background: darkBackground}
	if light {
		image = svgImage{foreground: lightForeground, background: lightBackground}
	}
	image.drawBackground(width, height)
	for y := range height {
		for x := 0; x < width; {
			next := readSpan(emulator, x, y)
			image.drawSpan(next)
			x += next.width
		}
	}
	return image.text.String() + "</svg>\n"
}

// span is a part of a line that is drawn as one element: narrow characters of one style, or a single wide character.
type span struct {
	x, y, width int
	text        string
	style       uv.Style
}

// readSpan returns the span that starts at a cell.
func readSpan(emulator *vt.Emulator, x, y int) span {
	first := *emulator.CellAt(x, y)
	s := span{x: x, y: y, width: max(1, first.Width), text: first.Content, style: first.Style}
	if first.Width != 1 {
		return s
	}
	for x+s.width < emulator.Width() {
		cell := emulator.CellAt(x+s.width, y)
		if cell.Width != 1 || !cell.Style.Equal(&s.style) {
			break
		}
		s.text += cell.Content
		s.width++
	}
	return s
}

// svgImage collects the elements of a picture.
type svgImage struct {
	foreground, background string
	text                   strings.Builder
}

// drawBackground starts the image, for a terminal of that size.
func (i *svgImage) drawBackground(width, height int) {
	fmt.Fprintf(&i.text, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" `,
		float64(width)*cellWidth+2*margin, height*cellHeight+2*margin)
	i.text.WriteString(`font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace" font-size="14" xml:space="preserve">` + "\n")
	fmt.Fprintf(&i.text, `<rect width="100%%" height="100%%" rx="6" fill="%s"/>`+"\n", i.background)
}

func (i *svgImage) drawSpan(s span) {
	left := margin + float64(s.x)*cellWidth
	top := margin + s.y*cellHeight
	fill := i.hexColour(s.style.Fg)
	if s.style.Attrs&uv.AttrReverse != 0 {
		fmt.Fprintf(&i.text, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n",
			left, top, float64(s.width)*cellWidth, cellHeight, fill)
		fill = i.background
	}
	text := strings.TrimSpace(s.text)
	if text == "" {
		return
	}
	leadingSpaces := len(s.text) - len(strings.TrimLeft(s.text, " "))
	left += float64(leadingSpaces) * cellWidth
	escaped := strings.ReplaceAll(html.EscapeString(text), " ", "&#160;")
	fmt.Fprintf(&i.text, `<text x="%.1f" y="%d" textLength="%.1f" fill="%s"%s>%s</text>`+"\n",
		left, top+baseline, float64(ansi.StringWidth(text))*cellWidth, fill, fontAttributes(s.style), escaped)
}

// hexColour returns the colour of some text as #rrggbb. Text without one has the foreground colour.
func (i *svgImage) hexColour(colour color.Color) string {
	if colour == nil {
		return i.foreground
	}
	if basic, ok := colour.(ansi.BasicColor); ok {
		return basicColours[int(basic)%len(basicColours)]
	}
	r, g, b, _ := colour.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

func fontAttributes(style uv.Style) string {
	var attributes string
	if style.Attrs&uv.AttrBold != 0 {
		attributes += ` font-weight="bold"`
	}
	if style.Attrs&uv.AttrFaint != 0 {
		attributes += ` opacity="0.6"`
	}
	return attributes
}
