package budget

import (
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

var began = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func linear(epochs float64) Options {
	o := options.Defaults()
	o.Schedule, o.MaxEpochs, o.LearningRate = "linear", epochs, 1
	return o
}

// newPacer returns one for a large corpus, whose trial has shown a step's time.
func newPacer(budget, stepTime time.Duration) *Pacer {
	f := forecast{rule: rule{vocab: 10, symbols: 1e9}, Speed: Speed{Step: stepTime}}
	p := (&Budget{Time: budget, Began: began}).newPacer(options.Defaults(), f, 0)
	p.Start(began)
	return p
}

func TestPacingKeepsThePast(t *testing.T) {
	was := stepper.NewSchedule(linear(30), 9)
	planned := was.LastStep()
	pace := func(step, stepsLeft int) stepper.Schedule {
		p := newPacer(time.Duration(step+stepsLeft)*time.Hour, time.Hour)
		return p.Replan(was, step, began.Add(time.Duration(step)*time.Hour))
	}
	for step := 1; step < planned; step += 7 {
		for _, stepsLeft := range []int{0, planned / 10, planned, 100 * planned} {
			s := pace(step, stepsLeft)
			if s.LastStep() <= step || stepsLeft == 0 && s.LastStep() != step+1 {
				t.Fatalf("at step %d with %d left, the run ends at %d", step, stepsLeft, s.LastStep())
			}
			for past := 1; past <= step; past++ {
				if got, want := s.Update(past), was.Update(past); got != want {
					t.Fatalf("at step %d with %d left, step %d changes from %v to %v", step, stepsLeft, past, want, got)
				}
			}
		}
	}
	if got := pace(10, planned/2).LastStep(); got > 10+planned/2 || got < planned*4/10 {
		t.Errorf("with time for %d steps, the run plans %d", 10+planned/2, got)
	}
}

// paced takes a run through a budget of an hour, on a clock that gives each step its time. It returns the last
// schedule, the time taken and what the pacer says of it. It checks that the recorded options give the same rates.
func paced(t *testing.T, epochs float64, stepTime func(int) time.Duration) (stepper.Schedule, time.Duration, string) {
	t.Helper()
	s, p := stepper.NewSchedule(linear(epochs), 300), newPacer(time.Hour, time.Second)
	var took time.Duration
	var rates []float64
	for step := 1; step <= s.LastStep(); step++ {
		rates = append(rates, s.Rate(step))
		took += stepTime(step)
		if step < s.LastStep() {
			s = p.Replan(s, step, began.Add(took))
		}
	}
	recorded := s.Describe(linear(epochs))
	if err := recorded.Validate(); err != nil {
		t.Fatal(err)
	}
	repeated := stepper.NewSchedule(recorded, 300)
	for i, rate := range rates {
		if again := repeated.Rate(i + 1); again != rate || i > 0 && rate > rates[i-1] {
			t.Fatalf("step %d had the rate %g, and %+v gives it %g", i+1, rate, recorded, again)
		}
	}
	return s, took, p.Explain(s, began.Add(took))
}

// at gives each step a second, except those from first to last.
func at(first, last int, then time.Duration) func(int) time.Duration {
	return func(step int) time.Duration {
		if step >= first && step <= last {
			return then
		}
		return time.Second
	}
}

func TestARunUsesItsTimeAndEndsItsSchedule(t *testing.T) {
	for name, stepTime := range map[string]func(int) time.Duration{
		"steady":           at(0, 0, 0),
		"paused early":     at(180, 180, 15*time.Minute),
		"paused late":      at(2000, 2000, 15*time.Minute),
		"slower later":     at(1500, 1e6, 2*time.Second),
		"far slower later": at(1500, 1e6, 10*time.Second),
		"faster later":     at(1500, 1e6, time.Second/2),
	} {
		for _, epochs := range []float64{1, 10, 40} {
			s, took, said := paced(t, epochs, stepTime)
			lastRate := s.Rate(s.LastStep())
			if took > time.Hour || took < 57*time.Minute || !(lastRate <= 0.1) || said != "" || len(s.Earlier) > 30 {
				t.Errorf("%s, from a guess of %g epochs: it took %s, ended at the rate %.2f after %v, and said %q",
					name, epochs, took, lastRate, s.Earlier, said)
			}
		}
	}
}

func TestARunThatIsPausedPastItsEndSaysHowToResume(t *testing.T) {
	s, _, said := paced(t, 10, at(500, 500, 2*time.Hour))
	explains := strings.Contains(said, "paused for 1h59m59s") && strings.Contains(said, "-resume with -max_epochs")
	if !explains || s.LastStep() != 501 {
		t.Errorf("it stopped at step %d, and said %q", s.LastStep(), said)
	}
}

func TestASlowFirstStepDoesNotEndABudget(t *testing.T) {
	p := newPacer(5*time.Second, 10*time.Millisecond)
	p.valSteps = 30
	s := p.Replan(stepper.NewSchedule(linear(30), 9), 1, began.Add(200*time.Millisecond))
	if p.cut || s.LastStep() < 200 {
		t.Errorf("the run now ends at step %d", s.LastStep())
	}
}
