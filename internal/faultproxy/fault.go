package faultproxy

// A Fault happens once, at a byte offset.
type Fault struct {
	remaining int // guarded by the proxy's mutex
	action    func(*Link)
	fired     chan struct{}
}

// At lets n more bytes pass in one direction, over all sessions, and calls action
// with the link that brings the next byte. That stream waits while action runs,
// so an action that blocks is a pause. It replaces the direction's earlier fault.
func (p *Proxy) At(d Direction, n int, action func(*Link)) *Fault {
	f := &Fault{remaining: n, action: action, fired: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[d] = f
	return f
}

// CutAt is At with Link.Cut.
func (p *Proxy) CutAt(d Direction, n int) *Fault { return p.At(d, n, (*Link).Cut) }

// StallAt is At with Link.Silence.
func (p *Proxy) StallAt(d Direction, n int) *Fault { return p.At(d, n, (*Link).Silence) }

// Done is closed when the offset is reached, just before the action runs.
func (f *Fault) Done() <-chan struct{} { return f.fired }

// Fired reports whether the offset was reached. A loop over every offset ends at
// the first that was not, and then calls Reset.
func (f *Fault) Fired() bool {
	select {
	case <-f.fired:
		return true
	default:
		return false
	}
}

// admit counts the part of data that may pass, and returns the fault that
// follows it, if any.
func (p *Proxy) admit(l *Link, d Direction, data []byte) (n int, due *Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n = len(data)
	if f := p.faults[d]; f != nil {
		if f.remaining < n {
			n, due, p.faults[d] = f.remaining, f, nil
			close(f.fired)
		}
		f.remaining -= n
	}
	if n == 0 {
		return 0, due
	}
	p.stats.Bytes[d] += n
	if d == ToServer {
		p.sent = append(p.sent, data[:min(n, maxRecorded-len(p.sent))]...)
	} else if l.asked {
		p.stats.RoundTrips++
	}
	l.asked = d == ToServer
	return n, due
}
