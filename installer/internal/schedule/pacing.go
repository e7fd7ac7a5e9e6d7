package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/installer/internal/kube"
)

// shortestPause keeps a burst of changes from becoming a burst of tries.
const shortestPause = 100 * time.Millisecond

// pacing spaces out the tries of something that has failed. A change in the cluster brings the next one forward.
type pacing struct {
	last, next time.Time
	backoff    wait.Backoff
}

func newPacing() pacing { return pacing{backoff: kube.NewBackoff()} }

func (p *pacing) failed(now time.Time) {
	p.last = now
	p.next = now.Add(p.backoff.Step())
}

// planTry settles when the next try is, and asks for a step then.
func (s *State) planTry(p *pacing) {
	if soon := p.last.Add(shortestPause); s.retrySooner && soon.Before(p.next) {
		p.next = soon
	}
	s.wakeAt(p.next)
}

// probe is the progress of a question that is asked again, for as long as something needs it, until the answer is yes.
type probe struct {
	running bool
	pacing
}

// ask passes on the questions that this step's judgements have left open.
func (s *State) ask() {
	watches, questions := s.Facts.Questions()
	s.out.Watches = watches
	for _, question := range questions {
		if s.probes[question] == nil {
			s.probes[question] = &probe{pacing: newPacing()}
		}
		p := s.probes[question]
		if p.running {
			continue
		}
		s.planTry(&p.pacing)
		if s.reached(p.next) {
			p.running = true
			s.out.Probes = append(s.out.Probes, question)
		}
	}
}

func (s *State) answered(e Answered) {
	s.Facts.Answer(e.Probe, e.Err)
	p := s.probes[e.Probe]
	p.running = false
	p.failed(s.now) // after a yes, nothing asks again
}
