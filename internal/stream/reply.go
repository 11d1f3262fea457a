package stream

import "busway/internal/codec"

// A Reply is what a receiver tells a sender. All that it says is durable.
type Reply struct {
	// Identity is the receiver's store. It is set only in a connection's first reply, which states every floor and
	// position (rule 3). Later ones have the positions that moved.
	Identity  uint64
	Mark      uint64
	Floors    []Label
	Positions []Position
	Holds     []Hold // they take effect in order, after the positions
}

// A Position is the last message of one run that has arrived in a lane.
type Position struct {
	Lane  Lane
	Label Label
}

// A Hold stops a lane, whose unconfirmed messages were dropped, or with no Reason lets it go on.
type Hold struct {
	Lane Lane
	Obstacle
}

// Append appends the reply's encoding.
func (p *Reply) Append(b []byte) []byte {
	b = codec.AppendUint(b, p.Identity, p.Mark, uint64(len(p.Floors)), uint64(len(p.Holds)))
	for _, floor := range p.Floors {
		b = floor.append(b)
	}
	b = AppendPositions(b, p.Positions)
	for _, hold := range p.Holds {
		b = codec.AppendBytes(codec.AppendBytes(hold.Lane.append(b), hold.Cause), hold.Reason)
	}
	return b
}

// DecodeReplies reads a run of what Append wrote.
func DecodeReplies(b []byte) (replies []Reply, err error) {
	r := codec.NewReader(b)
	for r.More() {
		p := Reply{Identity: r.Uint(), Mark: r.Uint()}
		floors, holds := r.Uint(), r.Uint()
		for ; floors > 0 && r.Err() == nil; floors-- {
			p.Floors = append(p.Floors, readLabel(&r))
		}
		p.Positions = ReadPositions(&r)
		for ; holds > 0 && r.Err() == nil; holds-- {
			p.Holds = append(p.Holds, Hold{readLane(&r), Obstacle{Cause(r.Text()), r.Text()}})
		}
		replies = append(replies, p)
	}
	return replies, r.Err()
}

// AppendPositions appends a list of positions.
func AppendPositions(b []byte, positions []Position) []byte {
	b = codec.AppendUint(b, uint64(len(positions)))
	for _, p := range positions {
		b = p.Label.append(p.Lane.append(b))
	}
	return b
}

// ReadPositions reads what AppendPositions wrote.
func ReadPositions(r *codec.Reader) (positions []Position) {
	for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
		positions = append(positions, Position{readLane(r), readLabel(r)})
	}
	return positions
}
