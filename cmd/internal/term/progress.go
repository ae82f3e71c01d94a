package term

import (
	"fmt"
	"sync"
	"time"
)

// A Progress is one line, redrawn in place, that shows that work goes on. It
// appears only on a terminal, and only once the work has taken a moment.
type Progress struct {
	mu      sync.Mutex
	message string
	stop    chan struct{}
	stopped sync.WaitGroup
}

// Progress starts the line. The caller must Stop it before printing more.
func (s *Screen) Progress(title string) *Progress {
	p := &Progress{stop: make(chan struct{})}
	if s.IsTerminal() {
		p.stopped.Go(func() { p.draw(s, title) })
	}
	return p
}

func (p *Progress) draw(s *Screen, title string) {
	const erase = "\r\x1b[K"
	start, drawn := time.Now(), false
	for {
		select {
		case <-p.stop:
			if drawn {
				fmt.Fprint(s, erase)
			}
			return
		case <-time.After(200 * time.Millisecond):
		}
		if elapsed := time.Since(start); elapsed >= time.Second {
			p.mu.Lock()
			line := oneLine(fmt.Sprintf("%s %s %s", title, elapsed.Truncate(time.Second), p.message))
			p.mu.Unlock()
			fmt.Fprint(s, erase+s.Paint(Dim, s.fit(line, s.Width-1)))
			drawn = true
		}
	}
}

// Set replaces the latest news. It is safe from any goroutine.
func (p *Progress) Set(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.message = message
}

// Stop erases the line.
func (p *Progress) Stop() {
	close(p.stop)
	p.stopped.Wait()
}
