package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
)

const (
	maxPoints      = 300 // A curve has no more.
	maxDots        = 40  // More validations are only a line.
	maxPlottedLoss = 1e6 // A larger loss has diverged, and would flatten the rest of the chart.
	colors         = 8   // page.css has so many.

	// These are the plot's edges in the svg element of page.html.
	plotLeft, plotRight, plotTop, plotBottom = 44.0, 408.0, 18.0, 226.0
)

type point struct{ x, y float64 }

// series is one curve of a chart.
type series struct {
	Name   string
	Color  int
	Bold   bool // It stands out, and shows the value of its lowest point.
	dotted bool // It shows each point.
	points []point
}

// chart is some curves, in the coordinates of the svg element.
type chart struct {
	XLabel         string
	XTicks, YTicks []tick
	Curves         []curve
}

type tick struct {
	At    float64
	Label string
}

type curve struct {
	series
	Points string
	Dots   []dot
}

type dot struct {
	X, Y         float64
	Title, Label string
}

func isDrawable(loss float64) bool { return loss >= 0 && loss < maxPlottedLoss }

// lossChart shows one run's training and validation losses.
func lossChart(run *checkpoints.Run) *chart {
	if run == nil {
		return nil
	}
	var training []point
	for i, loss := range run.TrainLosses {
		training = append(training, point{float64(run.LossStep(i)), float64(loss)})
	}
	validation := series{Name: "validation", Color: 1, Bold: true, dotted: true, points: validations(run, "step")}
	return newChart("step", series{Name: "training", points: training}, validation)
}

// validationChart shows the validation losses of several runs by "step" or "seconds", with the first row's on top.
func (r Report) validationChart(rows []runRow, axis string) *chart {
	var all []series
	for _, row := range slices.Backward(rows) {
		points := validations(r.Runs[row.Index].History, axis)
		all = append(all, series{Name: row.Name, Color: row.Color(), Bold: row.IsBest, dotted: true, points: points})
	}
	return newChart(axis, all...)
}

func validations(run *checkpoints.Run, axis string) (points []point) {
	byTime := axis == "seconds"
	if run == nil || byTime && len(run.ValSeconds) == 0 {
		return nil
	}
	for i, v := range run.Validations {
		points = append(points, point{float64(v.Step), v.Loss})
		if byTime {
			points[i].x = run.ValSeconds[i]
		}
	}
	return points
}

// newChart returns nil if there is no point to show.
func newChart(xLabel string, all ...series) *chart {
	right, low, high := 0.0, math.Inf(1), 0.0
	for i := range all {
		all[i].points = downsample(all[i].points)
		for k, p := range all[i].points {
			right, low = max(right, p.x), min(low, p.y)
			if k >= len(all[i].points)/25 { // The fall of the first steps would take most of the height.
				high = max(high, p.y)
			}
		}
	}
	if math.IsInf(low, 1) {
		return nil
	}
	margin := max((high-low)/15, 0.01)
	right, low, high = max(right, 1), low-margin, high+margin
	toX := func(x float64) float64 { return math.Round(10*(plotLeft+(plotRight-plotLeft)*x/right)) / 10 }
	toY := func(y float64) float64 {
		return math.Round(10*(plotBottom-(plotBottom-plotTop)*(y-low)/(high-low))) / 10
	}

	c := &chart{XLabel: xLabel, XTicks: roundTicks(0, right, 1, toX), YTicks: roundTicks(low, high, 0.01, toY)}
	for _, s := range all {
		if len(s.points) == 0 {
			continue
		}
		drawn, coordinates := curve{series: s}, []string(nil)
		lowest := slices.MinFunc(s.points, func(a, b point) int { return cmp.Compare(a.y, b.y) })
		for _, p := range s.points {
			if p.y > high {
				continue
			}
			coordinates = append(coordinates, fmt.Sprint(toX(p.x), ",", toY(p.y)))
			d := dot{X: toX(p.x), Y: toY(p.y), Title: fmt.Sprintf("%s: %.4f at %s %.0f", s.Name, p.y, xLabel, p.x)}
			if s.Bold && p == lowest {
				d.Label = fmt.Sprintf("%.3f", p.y)
			}
			if d.Label != "" || s.dotted && len(s.points) <= maxDots {
				drawn.Dots = append(drawn.Dots, d)
			}
		}
		drawn.Points = strings.Join(coordinates, " ")
		c.Curves = append(c.Curves, drawn)
	}
	return c
}

// roundTicks marks the multiples of a round number, which is smallest times 1, 2, 5, 10 and so on.
func roundTicks(from, to, smallest float64, place func(float64) float64) (ticks []tick) {
	const maxTicks = 6
	every := smallest
	for i := 0; (to-from)/every > maxTicks; i++ {
		every *= []float64{2, 2.5, 2}[i%3]
	}
	decimals := max(int(math.Ceil(-math.Log10(every)-1e-9)), 0)
	for i := math.Ceil(max(from, 0) / every); i*every <= to; i++ {
		ticks = append(ticks, tick{place(i * every), strconv.FormatFloat(i*every, 'f', decimals, 64)})
	}
	return ticks
}

// downsample drops the points that cannot be drawn, and replaces each run of the others by its mean.
func downsample(points []point) (means []point) {
	isOnChart := func(p point) bool { return p.x >= 0 && p.x <= math.MaxInt64 && isDrawable(p.y) }
	points = slices.DeleteFunc(points, func(p point) bool { return !isOnChart(p) })
	for run := range slices.Chunk(points, max((len(points)+maxPoints-1)/maxPoints, 1)) {
		var mean point
		for _, p := range run {
			mean.x += p.x / float64(len(run))
			mean.y += p.y / float64(len(run))
		}
		means = append(means, mean)
	}
	return means
}
