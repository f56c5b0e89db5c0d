package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws each workload's CPU as bars. Every group has its own scale, since the dearest is many times the cheapest.
func (r *results) chart() string {
	const (
		columns, columnWidth = 2, 440
		nameWidth, barWidth  = 130, 200
		barHeight, gap, top  = 13, 12, 66
	)
	engines, colours := []string{varve, streams, flink}, []string{"#0b6e4f", "#8d99ae", "#e09f3e"}
	compared := r.compared()
	rows, groupHeight := (len(compared)+columns-1)/columns, len(engines)*barHeight+gap
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">CPU nanoseconds a record, Kafka to Kafka, exactly once (shorter is better)</text>
<text x="420" y="45">Each workload has its own scale.</text>
`, columns*columnWidth, top+rows*groupHeight)
	for i, engine := range engines {
		fmt.Fprintf(&svg, `<rect x="%d" y="35" width="12" height="12" fill="%s"/><text x="%d" y="45">%s</text>`+"\n", 12+130*i, colours[i], 29+130*i, titles[engine])
	}
	for i, w := range compared {
		x, y, longest := i/rows*columnWidth, top+i%rows*groupHeight, 0.0
		ran := slices.DeleteFunc(slices.Clone(engines), func(engine string) bool { return math.IsNaN(w.cpu(engine)) })
		for _, engine := range ran {
			longest = max(longest, w.cpu(engine))
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end" font-size="12">%s</text>`+"\n", x+nameWidth-8, y+2*barHeight-3, w.Name)
		for _, engine := range ran {
			place, width, label := slices.Index(engines, engine), barWidth*w.cpu(engine)/longest, english.Sprintf("%.0f", w.cpu(engine))
			if ratio := w.cpu(engine) / w.cpu(varve); engine != varve && !math.IsNaN(ratio) {
				label += fmt.Sprintf(" (%.1fx)", ratio)
			}
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				x+nameWidth, y+place*barHeight, width, barHeight-1, colours[place], float64(x+nameWidth+4)+width, y+(place+1)*barHeight-3, label)
		}
	}
	return svg.String() + "</svg>\n"
}
