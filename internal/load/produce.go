package load

import "time"

const (
	// maxSamples bounds the latencies that a load keeps.
	maxSamples = 20_000
	// pollEvery is how many sends may pass between looks at the confirmations, and so bounds a sample's error.
	pollEvery = 64
	// A full window must empty by one part in refillShare before sending goes on, so that writes stay batched.
	refillShare = 16
)

// produce sends one producer's share, and returns the confirmation latencies of a sample of it.
func (r *run) produce(p Producer, producer int) ([]time.Duration, error) {
	// An odd stride does not keep hitting the same place in the broker's batches.
	stride := r.Count/maxSamples | 1
	share := r.share(producer)
	sentAt := make([]time.Time, 0, share/stride+1) // of messages 0, stride, 2*stride…
	latencies := make([]time.Duration, 0, cap(sentAt))

	confirmed := 0
	await := func(n int) error {
		now, err := p.Await(n)
		r.confirmed.Add(int64(now - confirmed))
		confirmed = now
		for len(latencies)*stride < confirmed {
			latencies = append(latencies, time.Since(sentAt[len(latencies)]))
		}
		return err
	}

	body := make([]byte, r.Size)
	for n := range share {
		if full := n-confirmed == r.Window; full || n%pollEvery == 0 {
			needed := confirmed
			if full {
				needed += max(r.Window/refillShare, 1)
			}
			if err := await(needed); err != nil {
				return latencies, err
			}
		}
		r.bodies.fill(body, label{source{r.id, uint32(producer)}, uint32(n)})
		if n%stride == 0 {
			sentAt = append(sentAt, time.Now())
		}
		if err := p.Send(body); err != nil {
			return latencies, err
		}
	}
	for confirmed < share {
		if err := await(confirmed + 1); err != nil {
			return latencies, err
		}
	}
	return latencies, nil
}
