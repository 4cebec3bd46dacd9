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

// ownColours are the first few of a dark terminal.
var ownColours = []string{"#1b1d23", "#f2777a", "#99cc99", "#ffcc66", "#6699cc", "#cc99cc", "#66cccc", "#d3d0c8"}

// Picture draws a screen, given with its escape codes, as SVG.
func Picture(painted string, width, height int, light bool) string {
	const cellWidth, cellHeight, margin = 8.4, 18, 12
	ink, paper := ownColours[7], ownColours[0]
	if light {
		ink, paper = "#24292f", "#ffffff"
	}
	emulator := vt.NewEmulator(width, height)
	_, _ = emulator.WriteString(strings.ReplaceAll(painted, "\n", "\r\n")) // it writes to memory
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace" font-size="14" xml:space="preserve">`+"\n"+
		`<rect width="100%%" height="100%%" rx="6" fill="%s"/>`+"\n", float64(width)*cellWidth+2*margin, height*cellHeight+2*margin, paper)
	for y := range height {
		for x := 0; x < width; {
			first, start, text := *emulator.CellAt(x, y), x, ""
			for ; x < width && (x == start || first.Width == 1 && emulator.CellAt(x, y).Width == 1 && emulator.CellAt(x, y).Style.Equal(&first.Style)); x += max(1, first.Width) {
				text += emulator.CellAt(x, y).Content
			}
			left, top, fill, more := margin+float64(start)*cellWidth, margin+y*cellHeight, hex(first.Style.Fg, ink), ""
			if first.Style.Attrs&uv.AttrReverse != 0 {
				fmt.Fprintf(&svg, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", left, top, float64(x-start)*cellWidth, cellHeight, fill)
				fill = paper
			}
			if first.Style.Attrs&uv.AttrBold != 0 {
				more += ` font-weight="bold"`
			}
			if first.Style.Attrs&uv.AttrFaint != 0 {
				more += ` opacity="0.6"`
			}
			left += float64(len(text)-len(strings.TrimLeft(text, " "))) * cellWidth
			if text = strings.TrimSpace(text); text != "" {
				fmt.Fprintf(&svg, `<text x="%.1f" y="%d" textLength="%.1f" fill="%s"%s>%s</text>`+"\n",
					left, top+14, float64(ansi.StringWidth(text))*cellWidth, fill, more, strings.ReplaceAll(html.EscapeString(text), " ", "&#160;"))
			}
		}
	}
	return svg.String() + "</svg>\n"
}

func hex(colour color.Color, otherwise string) string {
	if basic, ok := colour.(ansi.BasicColor); ok {
		return ownColours[basic%8]
	}
	if colour == nil {
		return otherwise
	}
	r, g, b, _ := colour.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
